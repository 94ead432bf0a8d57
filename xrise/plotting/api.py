"""`plot` and `report`. Each imports only its own drawing library, because that takes seconds."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import xarray as xr

from xrise import settings
from xrise.plotting import loading
from xrise.plotting.curve_scene import Curves, CurveScene, gather
from xrise.plotting.overlays import Points
from xrise.plotting.saliency_scene import QUANTITIES, SaliencyScene
from xrise.plotting.selection import choices, left_out

Quantity = Literal["saliency", "effect", "saliency_error"]

_FIGURES = (".png", ".pdf", ".svg")
_PAGES = (".html", ".htm")
_MOST_VARIABLES = 4


def plot(
    result: xr.Dataset | Mapping[str, xr.Dataset],
    quantity: Quantity = "saliency",
    *,
    points: Points | None = None,
    outline: Any = None,
    **options: Any,
) -> Any:
    """Draw a result of `explain` or `evaluate` with hvplot.

    Saliency over space is a map, and over time a line with its error band and the seasons. Over
    both it is a map with a time slider, beside its means over time and over space. Other
    dimensions become selectors. A lazy result runs once for each sample and variable shown.

    Parameters
    ----------
    result : Dataset or mapping of str to Dataset
        A result of `explain` or `evaluate`. Several results of `evaluate`, by name, share one
        plot, as do the entries of a further dimension such as ``ranking``.
    quantity : {"saliency", "effect", "saliency_error"}
        What to draw from a result of `explain`. The effect's scale is centred on zero.
    points : mapping of str to (float, float), optional
        Named places to mark on maps, as (longitude, latitude), or (x, y) without those.
    outline : DataArray, array of shape (n, 2), GeoJSON shape or list of those, optional
        Lines to draw on maps. A boolean DataArray gives the border of its true cells. Shapely
        and GeoPandas objects count as GeoJSON.
    **options
        hvplot options, such as ``cmap``, ``clim`` or ``frame_width``. They go to the maps, or to
        the lines if there is no map.

    Returns
    -------
    HoloViews object
        An element or Overlay, a DynamicMap if there are selectors, or a Layout of those: frame,
        mean map and time line for a video; insertion and deletion for curves.
    """
    from xrise.plotting import interactive

    if not _is_explanation(result):
        return interactive.draw(CurveScene(*loading.load(gather(result))), None, options)
    assert isinstance(result, xr.Dataset)
    scene = SaliencyScene(result, [quantity], points, outline)
    return interactive.draw(scene, result[scene.time] if scene.time else None, options)


def report(
    result: xr.Dataset,
    path: str | PathLike[str],
    *,
    curves: Curves | None = None,
    quantity: Quantity = "saliency",
    points: Points | None = None,
    outline: Any = None,
    title: str | None = None,
    max_megabytes: float = 30,
) -> Path:
    """Write the views of `plot` as one offline HTML page, or as a figure for print.

    Both say what they leave out, and of a lazy result only what they show is computed.

    Parameters
    ----------
    result : Dataset
        A result of `explain`. A figure can also be made from a result of `evaluate` alone.
    path : str or path
        ``.html`` gives the page, with selectors, the error and the settings. ``.png``, ``.pdf``
        and ``.svg`` give a figure of the first sample and up to four variables.
    curves : Dataset or mapping of str to Dataset, optional
        A result of `evaluate`, or several by name.
    quantity : {"saliency", "effect", "saliency_error"}
        What the figure shows, and what the page opens on.
    points, outline : optional
        Places and lines to draw on maps, as in `plot`.
    title : str, optional
        A heading.
    max_megabytes : float
        The page's largest size. To fit, it leaves out the last samples first.

    Returns
    -------
    Path
        The file written.
    """
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if suffix not in _PAGES + _FIGURES:
        raise ValueError(f"Cannot write {path.name!r}. End the name in .html, .png, .pdf or .svg.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {str(path.parent)!r} does not exist. Create it first.")
    if suffix in _FIGURES:
        from xrise.plotting import static

        if _is_explanation(result):
            scored = None if curves is None else gather(curves)
            views, notes = _printed(SaliencyScene(result, [quantity], points, outline), scored)
        else:
            views, notes = _printed(None, gather(result))
        static.save(views, path, title, notes)
        return path
    if not _is_explanation(result):
        raise ValueError(
            "An HTML report starts from a result of explain(). Pass this one as curves=, or "
            "write it alone to a .png."
        )
    from xrise.plotting import page

    quantities = list(dict.fromkeys([quantity, *QUANTITIES]))
    scene = SaliencyScene(result, quantities, points, outline, page.PIXELS)
    page.write(scene, result, curves, path, title, max_megabytes)
    return path


def _is_explanation(result: object) -> bool:
    if not isinstance(result, Mapping):
        raise TypeError(
            f"Expected the Dataset from explain() or evaluate(), not a {type(result).__name__}. "
            "Pass the whole result, and choose a variable with quantity=."
        )
    return isinstance(result, xr.Dataset) and settings.read(result)["kind"] == "explain"


def _printed(scene: SaliencyScene | None, curves: xr.Dataset | None) -> tuple[list, list[str]]:
    """The views of a static figure, and what they leave out."""
    views, notes = [], []
    others = [] if curves is None else [curves]
    if scene:
        counts = dict.fromkeys(scene.selectors, 1)
        if scene.variable_dim in counts:
            counts[scene.variable_dim] = min(
                len(scene.selectors[scene.variable_dim]), _MOST_VARIABLES
            )
        others = scene.load(counts, *others)
        views = [scene.view(choice) for choice in choices(counts)]
        notes = left_out(scene.selectors, counts)
    else:
        others = loading.load(*others)
    for scores in map(CurveScene, others):
        views.append(scores.view(dict.fromkeys(scores.selectors, 0)))
        shown = {dim: 1 for dim in scores.selectors if dim not in scores.samples}
        notes += left_out(scores.selectors, shown, "Curves not shown")
    return views, notes
