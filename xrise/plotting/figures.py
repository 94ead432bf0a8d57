"""Build the report's Bokeh figures once, and the data that its script swaps into them."""

import base64
import json
import zlib
from collections.abc import Sequence
from dataclasses import fields
from functools import cache
from typing import Any

import matplotlib as mpl
import numpy as np
from bokeh import models, plotting

from xrise.plotting import marks
from xrise.plotting.labels import no_tex
from xrise.plotting.marks import Panel, View

LEVELS = 255  # of a map's values, with one more for NaN


class Pool:
    """Compressed arrays and JSON, each kept once and referred to by its position."""

    def __init__(self) -> None:
        self._positions: dict[tuple[str, bytes], int] = {}

    def add(self, value: Any) -> int:
        if isinstance(value, np.ndarray):
            key = value.dtype.name, value.astype(value.dtype.newbyteorder("<")).tobytes()
        else:
            key = "json", json.dumps(value).encode()
        return self._positions.setdefault(key, len(self._positions))

    def entries(self) -> list[tuple[str, str]]:
        return [
            (kind, base64.b64encode(zlib.compress(raw, 2)).decode())
            for kind, raw in self._positions
        ]


class Figures:
    """Empty figures shaped like a view's panels. Models are named for the script to find."""

    def __init__(self, name: str, view: View, pool: Pool) -> None:
        self.pool = pool
        self.figures = [
            _figure(f"{name}/{i}", panel, _size(view, i)) for i, panel in enumerate(view.at(0))
        ]
        # Only cells that some pixel shows are stored.
        self.cells: Any = slice(None)
        self.raster = None
        if isinstance(image := view.panels[0].marks[0], marks.Image):
            self.cells, pixels = image.raster.shown, image.raster.cells
            lookup = np.where(pixels < 0, -1, np.searchsorted(self.cells, pixels)).astype("int32")
            self.raster = {"cells": pool.add(lookup), "shape": lookup.shape}

    def pack(self, view: View, steps: Sequence[int]) -> int:
        """Store a view with the given frames of its film."""
        packed: dict[str, Any] = {
            "subject": view.subject,
            "facts": view.facts,
            "panels": [self._panel(panel) for panel in view.at(0)],
        }
        if film := view.film:
            frames = np.stack([self._levels(film.frame(i), view.panels[0]) for i in steps])
            packed["film"] = {
                "frames": self.pool.add(frames),
                "names": self.pool.add([film.names[i] for i in steps]),
                "times": self.pool.add(_numbers(film.times[steps])),
                "peak": self.pool.add(int(film.strength[steps].argmax())),
            }
        return self.pool.add(packed)

    def _panel(self, panel: Panel) -> dict[str, Any]:
        value = panel.scale or panel.y
        return {
            "title": panel.title,
            "x": _limits(panel.x),
            "y": _limits(panel.y),
            "label": no_tex(value.label),
            "limits": _limits(value),
            "palette": panel.scale and self.pool.add(_palette(panel.scale.cmap)),
            "marks": [self._columns(mark, panel) for mark in panel.marks],
            "legend": list(map(no_tex, panel.legend.values())),
        }

    def _columns(self, mark: marks.Mark, panel: Panel) -> dict[str, int]:
        columns = {name: getattr(mark, name) for name in _column_names(mark)}
        if panel.scale and "values" in columns:
            columns["values"] = self._levels(columns["values"], panel)
        return {
            name: self.pool.add(
                _numbers(column) if isinstance(column, np.ndarray) else list(map(no_tex, column))
            )
            for name, column in columns.items()
        }

    def _levels(self, values: np.ndarray, panel: Panel) -> np.ndarray:
        low, high = (panel.scale or panel.y).limits
        levels = np.rint((values[self.cells] - low) / (high - low) * (LEVELS - 1))
        return np.where(np.isfinite(levels), levels, LEVELS).astype("uint8")


def _size(view: View, index: int) -> tuple[int, int]:
    panel = view.panels[index]
    if panel.scale:
        return panel.size(*((860, 480) if panel.aspect < 0.4 or not view.film else (365, 400)))
    return (900, 210) if panel.aspect < 0.5 or index == 2 else panel.size(410, 400)


def _figure(name: str, panel: Panel, size: tuple[int, int]) -> Any:
    figure = plotting.figure(
        name=name,
        title=" ",
        frame_width=size[0],
        frame_height=size[1],
        x_range=_limits(panel.x),
        y_range=_limits(panel.y),
        x_axis_type="datetime" if isinstance(panel.x.limits[0], np.datetime64) else "linear",
        x_axis_label=no_tex(panel.x.label),
        y_axis_label=no_tex(panel.y.label),
        tools="box_zoom,pan,reset,save",
        active_drag="box_zoom",
        toolbar_location="above",
        outline_line_color="#444444",
    )
    figure.toolbar.update(logo=None, autohide=True)
    figure.grid.visible = False
    figure.axis.axis_label_text_font_style = "normal"
    figure.axis.minor_tick_line_color = None
    for axis, wanted in ((figure.xaxis, panel.x), (figure.yaxis, panel.y)):
        if wanted.ticks:
            axis.ticker = list(wanted.ticks)
            axis.major_label_overrides = {at: no_tex(text) for at, text in wanted.ticks.items()}
    if sum(map(len, panel.x.ticks.values())) > size[0] / 8:
        figure.xaxis.major_label_orientation = 0.8
    colors, numbers = None, models.PrintfTickFormatter(format=marks.NUMBERS)
    if panel.scale:
        low, high = panel.scale.limits
        palette = _palette(panel.scale.cmap)
        colors = models.LinearColorMapper(palette, low=low, high=high, nan_color=marks.MISSING)
        bar = models.ColorBar(color_mapper=colors, name=f"{name}/bar", width=12, padding=4)
        bar.update(title=" ", title_text_font_style="normal", title_standoff=6)
        bar.update(ticker=models.BasicTicker(desired_num_ticks=4), formatter=numbers)
        figure.add_layout(bar, "right")
    else:
        figure.yaxis.formatter = numbers

    hovered, legend = [], []
    for i, mark in enumerate(panel.marks):
        empty: dict[str, list[Any]] = {column: [] for column in _column_names(mark)}
        glyph = _glyph(figure, mark, models.ColumnDataSource(empty, name=f"{name}/{i}"), colors)
        if isinstance(mark, marks.Data):
            hovered.append(glyph)
        if i in panel.legend:
            legend.append(models.LegendItem(label=" ", renderers=[glyph]))
    where = "$x, $y" if isinstance(panel.marks[0], marks.Image) else "@names"
    figure.add_tools(
        models.HoverTool(
            renderers=hovered,
            tooltips=[("at", where), ("value", f"@values{{{marks.NUMBERS}}}")],
            formatters={"@values": "printf"},
            visible=False,
        )
    )
    if legend:
        key = models.Legend(items=legend, name=f"{name}/legend", **marks.LEGEND)
        figure.add_layout(key, "below")
    return figure


def _glyph(figure: Any, mark: marks.Mark, source: Any, colors: Any) -> Any:
    style: dict[str, Any]
    match mark:
        case marks.Image(_, raster):
            (x, y), (dw, dh) = (raster.x[0], raster.y[0]), np.ptp([raster.x, raster.y], axis=1)
            return figure.image(
                "values", x=x, y=y, dw=dw, dh=dh, source=source, color_mapper=colors
            )
        case marks.Dots():
            fill = {"field": "values", "transform": colors}
            size = 14 if mark.x.size < 100 else 7
            return figure.scatter(
                "x", "y", size=size, source=source, fill_color=fill, color=marks.INK
            )
        case marks.Series():
            style = {"color": mark.color, "line_dash": [5, 4] if mark.dashed else []}
            return figure.line("x", "values", source=source, width=2 - mark.dashed / 2, **style)
        case marks.Bars():
            return figure.vbar("x", 0.8, top="values", source=source, color=marks.BLUE)
        case marks.Band():
            return figure.varea("x", "low", "high", source=source, color=marks.BLUE, alpha=0.25)
        case marks.Spans():
            return figure.vstrip("start", "end", source=source, fill_color="colors", line_alpha=0)
        case marks.Stroke():
            style = {"color": mark.color, "width": mark.width, "line_cap": "square"}
            return figure.line("x", "y", source=source, **style)
        case marks.Pins():
            style = {"marker": "triangle", "fill_color": "white", "line_color": marks.INK}
            return figure.scatter("x", "y", size=12, source=source, **style)
        case marks.Notes():
            return figure.text("x", "y", "texts", source=source, **mark.style)


def _column_names(mark: marks.Mark) -> list[str]:
    return [f.name for f in fields(mark) if isinstance(getattr(mark, f.name), np.ndarray | list)]


def _numbers(values: np.ndarray) -> np.ndarray:
    """Bokeh counts dates in milliseconds."""
    if values.dtype.kind == "M":
        return values.astype("M8[ms]").astype(float)
    return values if values.dtype.name in ("uint8", "float32") else values.astype(float)


def _limits(axis: marks.Axis) -> list[float]:
    return _numbers(np.array(axis.limits)).tolist()


@cache
def _palette(name: str) -> list[str]:
    return [mpl.colors.to_hex(color) for color in mpl.colormaps[name](np.linspace(0, 1, LEVELS))]
