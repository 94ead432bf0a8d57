"""Write the HTML report: choose what fits, and fill in the page."""

import math
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import xarray as xr
from bokeh.embed import json_item
from bokeh.resources import Resources

from xrise.plotting import marks
from xrise.plotting.curve_scene import Curves, CurveScene, gather
from xrise.plotting.figures import LEVELS, Figures, Pool
from xrise.plotting.marks import Scene
from xrise.plotting.saliency_scene import SaliencyScene
from xrise.plotting.selection import allot, choices, left_out
from xrise.plotting.tables import tables

PIXELS = 720
_MOST_VIEWS = 1000
_MOST_CURVE_VIEWS = 400
# Upper bounds before compression, in bytes.
_LIBRARY, _VIEW, _POINT = 1.7e6, 2000, 48


def write(
    scene: SaliencyScene,
    result: xr.Dataset,
    curves: Curves | None,
    path: Path,
    title: str | None,
    max_megabytes: float,
) -> None:
    room = (max_megabytes * 1e6 - _LIBRARY) * 3 / 4  # base64
    curve_room = 0 if curves is None else room / 10
    counts, steps, notes = _plan(scene, room - curve_room)
    loaded = scene.load(counts, *([] if curves is None else [gather(curves)]))

    pool = Pool()
    sections = [_section("Saliency", scene, counts, steps, pool)]
    for scored in loaded:
        scores = CurveScene(scored)
        points = 4 * scored["insertion"].size / math.prod(scored.sizes[d] for d in scores.selectors)
        most = min(curve_room / (_VIEW + 8 * points), _MOST_CURVE_VIEWS)
        kept = allot(scores.selectors, most)
        notes += left_out(scores.selectors, kept, "Curves not shown")
        sections.append(_section("Insertion and deletion", scores, kept, [], pool))

    files = resources.files(__package__)
    templates = jinja2.Environment(autoescape=True)
    templates.policies["json.dumps_kwargs"] = {}  # sorted keys would break Bokeh's references
    page = templates.from_string(files.joinpath("page.html").read_text("utf-8")).render(
        title=title or "Saliency report",
        source=result.attrs.get("source", "xrise"),
        sections=sections,
        notes=notes,
        tables=tables(result, curves),
        levels=LEVELS,
        payload={"sections": sections, "pool": pool.entries(), "levels": LEVELS},
        scripts=[
            *Resources("inline", components=["bokeh"], log_level="warn").js_raw,
            files.joinpath("page.js").read_text("utf-8"),
        ],
    )
    if len(content := page.encode()) > max_megabytes * 1e6:
        raise _too_small()
    path.write_bytes(content)


def _plan(scene: SaliencyScene, room: float) -> tuple[dict[str, int], list[int], list[str]]:
    """How many entries of each selector fit, which frames, and what that leaves out."""
    times = scene.data.sizes[scene.time] if scene.time else 0
    cells = total = math.prod(scene.data.sizes[dim] for dim in scene.space)
    notes, fixed = [], _VIEW + _POINT * (times + (0 if scene.map else 2 * cells))
    if scene.map and isinstance(image := scene.map.data, marks.Image):
        room -= 4 * image.raster.cells.size
        cells = image.raster.shown.size
        if cells < total:
            notes.append(f"Maps show {cells:,} of {total:,} cells: the one under each pixel.")
    elif scene.map:
        room -= _POINT * cells
    fixed += 2 * cells
    frames = times if scene.space else 0
    # Thin a long film enough for saliency, effect and error to fit.
    most_frames = int((room / min(len(scene.layers), 3) - fixed) // cells)
    if room < fixed or (frames and most_frames < 1):
        raise _too_small()
    stride = math.ceil(frames / most_frames) if frames else 1
    if stride > 1:
        notes.append(f"The slider shows one in {stride} of {frames:,} frames. The means use all.")
    steps = list(range(0, frames, stride))
    counts = allot(scene.selectors, min(room / (fixed + len(steps) * cells), _MOST_VIEWS))
    return counts, steps, left_out(scene.selectors, counts) + notes


def _section(
    heading: str, scene: Scene, counts: Mapping[str, int], steps: list[int], pool: Pool
) -> dict[str, Any]:
    name = heading.split()[0].lower()
    figures, views = None, []
    for view in map(scene.view, choices(counts)):
        figures = figures or Figures(name, view, pool)
        views.append(figures.pack(view, steps))
    assert figures
    return {
        "name": name,
        "heading": heading,
        "selectors": [(dim, scene.selectors[dim][:count]) for dim, count in counts.items()],
        "frames": len(steps),
        "figures": [json_item(figure) for figure in figures.figures],
        "raster": figures.raster,
        "views": views,
    }


def _too_small() -> ValueError:
    return ValueError(
        "Not even one view fits in max_megabytes. Raise it, select part of the result with .sel, "
        "simplify the outline, or write a .png."
    )
