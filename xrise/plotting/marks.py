"""What to draw, as plain arrays. The interactive, HTML and static outputs all render these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

INK = "#1a1a1a"
BLUE = "#1d5c9e"
MISSING = "#d4d4d4"
# As Bokeh names them.
NUMBERS = "%.3g"
LEGEND = {
    "location": "left",
    "orientation": "vertical",
    "spacing": 0,
    "margin": 0,
    "border_line_alpha": 0,
}


def midpoints(limits: tuple[float, float], count: int) -> np.ndarray:
    return np.linspace(*limits, 2 * count + 1)[1::2]


@dataclass(frozen=True)
class Raster:
    """A grid laid out as an image: the cell that each pixel shows, from the lower left."""

    cells: np.ndarray  # positions in the flattened grid; -1 outside it
    x: tuple[float, float]
    y: tuple[float, float]

    @property
    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        rows, columns = self.cells.shape
        return midpoints(self.x, columns), midpoints(self.y, rows)

    @property
    def shown(self) -> np.ndarray:
        """The cells that lie under some pixel, in order."""
        return np.flatnonzero(np.bincount(self.cells[self.cells >= 0]))

    def paint(self, values: np.ndarray, outside: Any = np.nan) -> np.ndarray:
        return np.where(self.cells < 0, outside, values[self.cells])


@dataclass(frozen=True)
class Image:
    values: np.ndarray
    raster: Raster


@dataclass(frozen=True)
class Dots:
    values: np.ndarray
    x: np.ndarray
    y: np.ndarray
    names: Sequence[str]


@dataclass(frozen=True)
class Series:
    """Data as a line. `names` are the exact labels of `x`, for hovering."""

    values: np.ndarray
    x: np.ndarray
    names: Sequence[str]
    color: str = BLUE
    dashed: bool = False
    legend: str = ""


@dataclass(frozen=True)
class Bars:
    values: np.ndarray
    x: np.ndarray
    names: Sequence[str]


@dataclass(frozen=True)
class Band:
    x: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class Spans:
    """Shading over the panel's whole height."""

    start: np.ndarray
    end: np.ndarray
    colors: Sequence[str]


@dataclass(frozen=True)
class Stroke:
    """A guide or an outline, broken at each NaN."""

    x: np.ndarray
    y: np.ndarray
    color: str = INK
    width: float = 1.2


@dataclass(frozen=True)
class Pins:
    x: np.ndarray
    y: np.ndarray


@dataclass(frozen=True)
class Notes:
    """Text centred on each position, or on a map, boxed and lifted clear of a marker."""

    x: np.ndarray
    y: np.ndarray
    texts: Sequence[str]
    lift: int = 0  # pixels

    @property
    def style(self) -> dict[str, Any]:
        """Text properties, as Bokeh names them."""
        return {
            "text_align": "center",
            "text_baseline": "middle",
            "text_font_size": "11px",
            "text_color": INK,
            "y_offset": -self.lift,
            "background_fill_color": "white" if self.lift else None,
            "background_fill_alpha": 0.75,
        }


Data = Image | Dots | Series | Bars
Mark = Data | Band | Spans | Stroke | Pins | Notes


@dataclass(frozen=True)
class Axis:
    name: str  # an identifier, unlike the label
    label: str
    limits: tuple[Any, Any]
    ticks: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Scale(Axis):
    cmap: str = ""


@dataclass(frozen=True)
class Panel:
    """One pair of axes. A map has a colour scale."""

    title: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    aspect: float  # height over width
    scale: Scale | None = None

    @property
    def legend(self) -> dict[int, str]:
        """The legend's entries, by the position of their marks."""
        return {i: m.legend for i, m in enumerate(self.marks) if isinstance(m, Series) and m.legend}

    def size(self, width: float, height: float) -> tuple[int, int]:
        """The largest frame of the right aspect within a width and a height."""
        width = min(width, height / self.aspect)
        return round(width), round(width * self.aspect)


@dataclass(frozen=True)
class Film:
    """The frames of a video, and their place on its time line."""

    frame: Callable[[int], np.ndarray]
    names: Sequence[str]
    times: np.ndarray
    strength: np.ndarray

    def highlights(self, count: int) -> list[int]:
        """Frames in order of time: the clear peaks, and then strong frames far from those."""
        order = np.argsort(self.times)
        strength = self.strength[order]
        around = np.pad(strength, 1)
        strong = strength >= strength.max() / 4
        peak = strong & (strength > around[:-2]) & (strength >= around[2:])
        picked = [strength.argmax()]
        while len(picked) < min(count, order.size):
            gap = abs(np.arange(order.size)[:, None] - picked).min(axis=1)
            clear = peak & (gap > order.size / 12)
            picked.append(np.lexsort((strength, gap, strong, strength * clear, gap > 0))[-1])
        return order[sorted(picked)].tolist()


@dataclass(frozen=True)
class View:
    """All that one choice of the selectors shows.

    With a film, the panels are a frame, the mean over time and the time line, and the frame's
    data is its first mark.
    """

    subject: str
    facts: str
    panels: Sequence[Panel]
    film: Film | None = None

    def at(self, step: int) -> Sequence[Panel]:
        """The panels with the slider at `step`. The time line gains a cursor as its last mark."""
        if self.film is None:
            return self.panels
        frame, mean, line = self.panels
        data: Any = frame.marks[0]
        marks = [replace(data, values=self.film.frame(step)), *frame.marks[1:]]
        cursor = Stroke(self.film.times[[step, step]], np.array(line.y.limits))
        return [
            replace(frame, title=self.film.names[step], marks=marks),
            mean,
            replace(line, marks=[*line.marks, cursor]),
        ]


class Scene(Protocol):
    """A view for each choice of one entry from every selector.

    All views hold the same kinds of mark in the same order, so that outputs only swap their data.
    """

    selectors: dict[str, list[str]]

    def view(self, choice: Mapping[str, int]) -> View: ...
