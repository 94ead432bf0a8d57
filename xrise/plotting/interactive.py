"""Render a scene as HoloViews objects."""

import html
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import holoviews as hv
import hvplot.pandas
import hvplot.xarray  # noqa: F401
import numpy as np
import pandas as pd
import xarray as xr

from xrise.plotting import labels, marks
from xrise.plotting.labels import no_tex
from xrise.plotting.marks import Panel, Scene, View


def draw(scene: Scene, time: xr.DataArray | None, options: Mapping[str, Any]) -> Any:
    """One object for each panel, which is a DynamicMap if it has selectors or a slider."""
    selectors = [
        hv.Dimension(labels.identifier(dim, f"selector_{i}"), label=dim, values=entries)
        for i, (dim, entries) in enumerate(scene.selectors.items())
    ]

    @lru_cache(maxsize=2)
    def view(*entries: str) -> View:
        chosen = zip(scene.selectors.items(), entries, strict=True)
        return scene.view({dim: known.index(entry) for (dim, known), entry in chosen})

    first = view(*(known[0] for known in scene.selectors.values()))
    slider = [] if first.film is None or time is None else [_slider(time, first.film)]
    stacked = len(first.panels) == 1 or first.panels[0].aspect < 0.45
    has_map = any(panel.scale for panel in first.panels)

    def element(index: int, *key: Any) -> Any:
        shown, steps = view(*key[: len(selectors)]), key[len(selectors) :]
        panel = (shown.at(_step(slider[0], *steps)) if steps else shown.panels)[index]
        title = labels.join([panel.title, shown.subject if index == 0 else ""])
        size = panel.size(680, 480) if stacked else panel.size(400, 400)
        return _overlay(panel, title, size, options if panel.scale or not has_map else {})

    def dynamic(index: int) -> Any:
        # All or none: options set on a mixed Layout leak from its elements to its DynamicMaps.
        if not selectors + slider:
            return element(index)
        dims = selectors + (slider if index != 1 else [])
        return hv.DynamicMap(lambda *key: element(index, *key), kdims=dims)

    plots = [dynamic(index) for index in range(len(first.panels))]
    if len(plots) == 1:
        return plots[0]
    return hv.Layout(plots).cols(1 if stacked else 2).opts(shared_axes=False, title="")


def _slider(time: xr.DataArray, film: marks.Film) -> hv.Dimension:
    """A slider over the time's own values where HoloViews can hold them, or else its positions."""
    names, values = labels.options(time), time.values
    usable = values.dtype.kind in "iufM" and np.unique(values).size == values.size
    steps = list(values) if usable else list(range(values.size))

    def text(value: Any) -> str:
        return html.escape(names[_step(slider, value)])

    slider = hv.Dimension(
        labels.identifier(time.name, "time"),
        label=html.escape(str(time.name)),
        values=steps,
        default=steps[film.strength.argmax()],
        value_format=text,
    )
    return slider


def _step(slider: hv.Dimension, value: Any) -> int:
    return slider.values.index(value)


def _overlay(panel: Panel, title: str, size: tuple[int, int], options: Mapping[str, Any]) -> Any:
    frame: dict[str, Any] = {
        "title": no_tex(title).replace("{", "{{").replace("}", "}}"),
        "xlabel": no_tex(panel.x.label),
        "ylabel": no_tex(panel.y.label),
        "xlim": panel.x.limits,
        "ylim": panel.y.limits,
        "shared_axes": False,
        # Bokeh clips the panels of a layout whose borders differ.
        "backend_opts": {"plot.min_border_top": 32, "plot.min_border_left": 80},
        "fontsize": {"title": "10pt", "legend": "8pt"},
    }
    if not {"width", "height", "responsive", "aspect", "data_aspect"} & set(options):
        width = options.get("frame_width", size[0])
        frame |= {"frame_width": width, "frame_height": round(width * panel.aspect)}
    for key, axis in (("xticks", panel.x), ("yticks", panel.y)):
        if axis.ticks:
            frame[key] = [(at, no_tex(text)) for at, text in axis.ticks.items()]
    if scale := panel.scale:
        frame |= {
            "cmap": scale.cmap,
            "clim": scale.limits,
            "clabel": no_tex(scale.label),
            "colorbar": True,
        }
    else:
        frame["yformatter"] = marks.NUMBERS
    layers = [
        _data(mark, panel, frame | dict(options))
        if isinstance(mark, marks.Data)
        else _guide(mark, panel).opts(apply_ranges=False, framewise=True, axiswise=True)
        for mark in panel.marks
    ]
    if scale:
        layers[0].opts(cformatter=marks.NUMBERS)
    if len(layers) == 1:
        return layers[0]
    return hv.Overlay(layers).opts(
        legend_position="bottom", legend_opts=marks.LEGEND, framewise=True
    )


def _data(mark: marks.Data, panel: Panel, options: dict[str, Any]) -> Any:
    x, y, value = panel.x.name, panel.y.name, (panel.scale or panel.y).name
    if isinstance(mark, marks.Image):
        pixels = mark.raster.paint(mark.values)
        across, up = mark.raster.centres
        image = xr.DataArray(pixels, {y: up, x: across}, (y, x), name=value)
        return image.hvplot.image(x=x, y=y, **{"bgcolor": marks.MISSING} | options)
    table = pd.DataFrame({x: mark.x, value: mark.values, "at": mark.names})
    if isinstance(mark, marks.Dots):
        style = {"c": value, "size": 170, "line_color": marks.INK, "hover_cols": ["at"]}
        return table.assign(**{y: mark.y}).hvplot.points(x=x, y=y, **style | options)
    style = {"color": marks.BLUE, "hover_cols": ["at"], "hover_tooltips": ["at", value]}
    if isinstance(mark, marks.Bars):
        bars = table.hvplot.bar(x=x, y=value, **style | options)
        # HoloViews cannot update the range of overlaid bars, and the panel sets it anyway.
        return bars.opts(apply_ranges=len(panel.marks) == 1)
    style |= {"color": mark.color, "line_dash": "dashed" if mark.dashed else "solid"}
    line = table.hvplot.line(x=x, y=value, **style | options)
    return line.relabel(no_tex(mark.legend)) if mark.legend else line


def _guide(mark: marks.Mark, panel: Panel) -> Any:
    x, y = panel.x.name, panel.y.name
    match mark:
        case marks.Spans(start, end, colors):
            low, high = (np.full(start.size, limit) for limit in panel.y.limits)
            spans = hv.Rectangles((start, low, end, high, colors), [x, y, "x1", "y1"], "shade")
            return spans.opts(color="shade", line_alpha=0, show_legend=False)
        case marks.Band(across, low, high):
            band = hv.Area((across, low, high), x, [y, "high"])
            return band.opts(color=marks.BLUE, alpha=0.25, line_alpha=0)
        case marks.Stroke(across, up, color, width):
            return hv.Curve((across, up), x, y).opts(color=color, line_width=width)
        case marks.Pins(across, up):
            pins = hv.Points((across, up), [x, y])
            return pins.opts(marker="triangle", size=12, color="white", line_color=marks.INK)
        case marks.Notes(across, up, texts):
            notes = hv.Labels((across, up, texts), [x, y], "text")
            return notes.opts(hooks=[lambda plot, _: plot.handles["glyph"].update(**mark.style)])
