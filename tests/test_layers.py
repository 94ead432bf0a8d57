import ast
from pathlib import Path

import pytest

import xrise

PACKAGE = Path(xrise.__file__).parent
FLOORS = [
    {"version"},
    {"masking", "models"},
    {"cf", "labels", "settings"},
    {"graph"},
    {"probe"},
    {"records"},
    {"arguments"},
    {"saliency", "faithfulness", "diagnostics", "datasets"},
    {"progress"},
    {"plotting", "store"},
    {"accessor"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
HEIGHT = {part: height for height, floor in enumerate(FLOORS) for part in floor}


def imported(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("part", sorted(HEIGHT))
def test_imports_run_one_way(part):
    files = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
    assert files
    for tree in (ast.parse(file.read_text("utf-8")) for file in files):
        own = (name[1:2] for name in imported(ast.walk(tree)) if name[0] == "xrise")
        used = {name[0] if name and name[0] in HEIGHT else "__init__" for name in own} - {part}
        assert {other for other in used if HEIGHT[other] >= HEIGHT[part]} == set()
        if part in FLOORS[1]:
            assert not {name[0] for name in imported(tree.body)} & {"xarray", "dask", "distributed"}


def test_every_module_has_a_floor():
    assert {
        path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")
    } == set(HEIGHT)
