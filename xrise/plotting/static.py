"""Render views as one Matplotlib figure, for print."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from textwrap import wrap
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from xrise.plotting import labels, marks
from xrise.plotting.marks import Film, Panel, View

_WIDTH = 7.2  # inches: two columns of a journal
_LETTERS = "abcd"
_STYLE: Any = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.linewidth": 0.6,
    "axes.formatter.limits": (-3, 5),
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "text.usetex": False,
}


def save(views: Sequence[View], path: Path, title: str | None, notes: Sequence[str]) -> None:
    """Stack the views. Maps that stand alone go two to a row."""
    paired = [view for view in views if len(view.panels) == 1 and view.panels[0].aspect > 0.45]
    rows = [paired[i : i + 2] for i in range(0, len(paired), 2)]
    rows += [[view] for view in views[len(paired) :]]
    columns = min(len(paired), 2)
    heights = [_height(row[0], len(views) > 1) for row in rows]
    width = _WIDTH * (0.65 if columns == len(views) == 1 else 1)
    with mpl.rc_context(_STYLE):
        figure = Figure(
            (width, sum(heights) + 0.2 * (bool(title) + len(notes))), layout="constrained"
        )
        strips = figure.subfigures(len(rows), height_ratios=heights, squeeze=False)[:, 0]
        for strip, row in zip(strips, rows, strict=True):
            shared = columns == 2 and len(row[0].panels) == 1
            for block, view in zip(
                strip.subfigures(1, 2) if shared else [strip], row, strict=False
            ):
                _block(block, view)
        if title:
            figure.suptitle(title, fontsize=10, fontweight="bold")
        if notes:
            figure.supxlabel("\n".join(notes), fontsize=6.5, color="#555555")
        figure.savefig(path, dpi=200, bbox_inches="tight", pad_inches=0.06)


def _height(view: View, narrow: bool) -> float:
    aspect = view.panels[0].aspect
    if view.film:
        return sum(_film_heights(aspect)) + 0.3
    if entries := len(view.panels[0].legend):
        return 2.7 + 0.15 * entries
    if aspect > 0.45:
        return min((2.3 if narrow else 3.3) * aspect, 3.6) + 0.85
    return min(5.8 * aspect, 2.6 if view.panels[0].scale else 1.7) + 0.85


def _film_heights(aspect: float) -> tuple[float, float]:
    """Inches for the frames and for the summaries. Wide frames go two to a row."""
    frames = 2 * (2.9 * aspect + 0.3) + 0.35 if aspect < 0.55 else min(1.4 * aspect, 2.4) + 0.7
    return frames, 3.1 if aspect < 0.3 else 2.0


def _block(block: Any, view: View) -> None:
    heading, room = (
        labels.join([view.subject, view.facts]),
        int(14.5 * block.bbox.width / block.dpi),
    )
    if len(heading) > room or room < 60:
        heading = "\n".join(wrap(view.subject, room) + wrap(view.facts, room))
    block.suptitle(heading, x=0.01, ha="left", fontsize=8, fontweight="bold")
    if view.film:
        _film(block, view, view.film)
        return
    for i, panel in enumerate(view.panels):
        ax = block.add_subplot(1, len(view.panels), i + 1)
        _colorbar(ax, panel, _draw(ax, panel))


def _film(block: Any, view: View, film: Film) -> None:
    frame, mean, line = view.panels
    steps = film.highlights(len(_LETTERS))
    top, bottom = block.subfigures(2, height_ratios=_film_heights(frame.aspect))
    shape = (2, 2) if frame.aspect < 0.55 else (1, len(steps))
    axes = top.subplots(*shape, sharex=True, sharey=True, squeeze=False).ravel()
    for ax, letter, step in zip(axes, _LETTERS, steps, strict=False):
        panel = view.at(step)[0]
        unnamed = [mark for mark in panel.marks if not isinstance(mark, marks.Notes)]
        colored = _draw(ax, replace(panel, title=f"({letter}) {panel.title}", marks=unnamed), 3)
        ax.label_outer()
    for ax in axes[len(steps) :]:
        ax.remove()
    _colorbar(axes[min(len(steps), len(axes)) - 1], frame, colored)

    if frame.aspect < 0.3:
        line_ax, mean_ax = bottom.subplots(2)
    else:
        line_ax, mean_ax = bottom.subplots(1, 2, width_ratios=[2.3, 1])
    _draw(line_ax, line)
    _colorbar(mean_ax, mean, _draw(mean_ax, mean, ticks=3))
    series = next(mark for mark in line.marks if isinstance(mark, marks.Series | marks.Bars))
    for letter, time in zip(_LETTERS, film.times[steps], strict=False):
        spot = time, np.nan_to_num(series.values[series.x == time][0])
        ring = {"boxstyle": "circle,pad=0.15", "fc": "white", "ec": marks.BLUE, "lw": 0.8}
        line_ax.text(*spot, letter, ha="center", va="center", fontsize=6.5, bbox=ring)


def _colorbar(ax: Any, panel: Panel, colored: Any) -> None:
    if panel.scale:
        width = 0.07 * max(panel.aspect, 0.3)
        bar = ax.figure.colorbar(colored, cax=ax.inset_axes([1.04, 0, width, 1]))
        bar.set_label(
            panel.scale.label if panel.aspect > 0.3 else panel.scale.label.replace(" (", "\n(")
        )
        bar.ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        bar.ax.yaxis.set_offset_position("left")


def _draw(ax: Any, panel: Panel, ticks: int = 6) -> Any:
    """Draw a panel, and return its first mark, which is the coloured one on a map."""
    artists = [_mark(ax, mark, panel) for mark in panel.marks]
    ax.set(title=panel.title, xlim=panel.x.limits, ylim=panel.y.limits)
    for axis, wanted in ((ax.xaxis, panel.x), (ax.yaxis, panel.y)):
        axis.set_label_text(wanted.label)
        if wanted.ticks:
            axis.set_ticks(list(wanted.ticks), list(wanted.ticks.values()))
        elif isinstance(wanted.limits[0], np.datetime64):
            axis.set_major_locator(dates := AutoDateLocator(minticks=4, maxticks=9))
            axis.set_major_formatter(ConciseDateFormatter(dates))
        else:
            axis.set_major_locator(MaxNLocator(ticks + 1, steps=[1, 2, 5, 10]))
    if sum(map(len, panel.x.ticks.values())) > 6 * ticks:
        ax.tick_params("x", labelrotation=90)
    if panel.scale:
        ax.set_box_aspect(panel.aspect)
    if panel.legend:
        handles = [artists[i] for i in panel.legend]
        ax.legend(handles, panel.legend.values(), loc="upper left", bbox_to_anchor=(0, -0.2))
    return artists[0]


def _mark(ax: Any, mark: marks.Mark, panel: Panel) -> Any:
    colors = {}
    if scale := panel.scale:
        colors = {"cmap": scale.cmap, "vmin": scale.limits[0], "vmax": scale.limits[1]}
    match mark:
        case marks.Image(values, raster):
            ax.set_facecolor(marks.MISSING)
            where = {"extent": (*raster.x, *raster.y), "origin": "lower", "aspect": "auto"}
            return ax.imshow(raster.paint(values), interpolation="nearest", **where, **colors)
        case marks.Dots(values, x, y):
            size = 45 if x.size < 100 else 12
            style = {"edgecolors": marks.INK, "linewidths": 0.4, "plotnonfinite": True}
            return ax.scatter(x, y, size, values, **style, **colors)
        case marks.Series(values, x, _, color, dashed):
            return ax.plot(x, values, "--" if dashed else "-", color=color, lw=1.4 - 0.4 * dashed)[
                0
            ]
        case marks.Bars(values, x):
            return ax.bar(x, values, color=marks.BLUE)
        case marks.Band(x, low, high):
            return ax.fill_between(x, low, high, color=marks.BLUE, alpha=0.25, lw=0)
        case marks.Spans():
            for start, end, color in zip(mark.start, mark.end, mark.colors, strict=True):
                ax.axvspan(start, end, color=color, lw=0, zorder=0)
        case marks.Stroke(x, y, color, width):
            return ax.plot(x, y, color=color, lw=0.7 * width)
        case marks.Pins(x, y):
            return ax.plot(x, y, "^", ms=5.5, mfc="white", mec=marks.INK, mew=0.8)
        case marks.Notes(x, y, texts, lift):
            box = {"fc": "white", "alpha": 0.75, "lw": 0, "pad": 0.8} if lift else None
            above = {
                "xytext": (0, lift / 2),
                "textcoords": "offset points",
                "ha": "center",
                "va": "center",
            }
            for text, *spot in zip(texts, x, y, strict=True):
                ax.annotate(text, spot, fontsize=6.5, bbox=box, in_layout=False, **above)
