import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def runnable(page):
    blocks = re.findall(r"(<!-- not run -->\s*)?```python\n(.*?)```", page.read_text("utf-8"), re.S)
    return "\n".join(code for skipped, code in blocks if not skipped)


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page, tmp_path, need):
    code = runnable(page)
    for framework in re.findall(r"^(?:import|from) (keras|torch|sklearn|onnxruntime)", code, re.M):
        need(framework)
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
