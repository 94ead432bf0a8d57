"""Decide what the insertion and deletion panels hold."""

from collections.abc import Hashable, Mapping
from itertools import cycle

import numpy as np
import xarray as xr

from xrise import settings
from xrise.plotting import labels
from xrise.plotting.marks import Axis, Panel, Series, View

Curves = xr.Dataset | Mapping[str, xr.Dataset]

_KINDS = {
    "insertion": ("Insertion (lower is better)", "fraction of cells restored"),
    "deletion": ("Deletion (higher is better)", "fraction of cells removed"),
}
_COLORS = ("#1d5c9e", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c510a")
_GREY = "#777777"
_PREDICTIONS = ("prediction", "baseline_prediction")


def gather(curves: Curves) -> xr.Dataset:
    """The variables that are drawn, with a mapping's entries along ``method``."""
    parts = {"": curves} if isinstance(curves, xr.Dataset) else curves
    if not parts or not all(map(_is_curves, parts.values())):
        raise ValueError(
            "Expected a result of evaluate(), or a mapping of names to such results. To compare "
            "results of explain(), plot each and add the plots."
        )
    if isinstance(curves, xr.Dataset):
        return curves.drop_vars("baseline", errors="ignore")
    first, *others = (gather(part).squeeze() for part in curves.values())
    for dim in settings.read(first)["sample_dims"]:
        if dim in first.dims and not all(dim in o.dims and _same(o, first, dim) for o in others):
            raise ValueError(
                f"The curves differ along {dim!r}, so their means cannot be compared. Select the "
                "same samples from each."
            )
    shared = [c for c in first.coords if all(c in o and _same(o, first, c) for o in others)]
    bare = [part.reset_coords(drop=True) for part in (first, *others)]
    joined = xr.concat(bare, "method", data_vars="all", join="outer")
    return joined.assign_coords(
        {name: first[name].variable for name in shared} | {"method": list(curves)}
    )


class CurveScene:
    """Samples, variables and outputs are selectors. Any further dimension gives a line each."""

    def __init__(self, curves: xr.Dataset) -> None:
        recorded = settings.read(curves)
        dims = curves["insertion"].dims
        self.data = curves.squeeze([d for d in dims if curves.sizes[d] == 1 and d != "method"])
        self.samples = [dim for dim in recorded["sample_dims"] if dim in self.data.dims]
        self._named = [recorded["variable_dim"], *recorded["output_dims"], *recorded["sample_dims"]]
        self.selectors = {
            dim: ["mean"] * (dim in self.samples) + labels.options(self.data[dim])
            for dim in self._named
            if dim in self.data.dims
        }
        self._compared = [
            dim for dim in self.data["insertion"].dims if dim not in [*self.selectors, "fraction"]
        ]
        names = [labels.options(self.data[dim]) for dim in self._compared]
        self._methods = (
            [
                ", ".join(entries[i] for entries, i in zip(names, index, strict=True))
                for index in np.ndindex(*map(len, names))
            ]
            if names
            else ["by saliency"]
        )
        random = self._rows(self.data, "random_insertion")
        self._one_random = all(np.allclose(row, random[0], equal_nan=True) for row in random)

    def view(self, choice: Mapping[str, int]) -> View:
        averaged = [dim for dim in self.samples if not choice[dim]]
        where = {dim: i - (dim in self.samples) for dim, i in choice.items() if dim not in averaged}
        part = self.data.isel(where)
        names = [labels.chosen(d, part[d]) for d in self._named if d in part and not part[d].ndim]
        names += [f"{dim} {i}" for dim, i in where.items() if dim not in part.coords]
        if averaged:
            names.append(f"mean of {np.prod([part.sizes[dim] for dim in averaged])} samples")
            part = part.mean(averaged, keep_attrs=True)
        facts = [
            labels.number(
                name.replace("_", " "), part[name].values.flat[0], labels.units(part[name])
            )
            for name in _PREDICTIONS
            if name in part and np.allclose(part[name].values, part[name].values.flat[0])
        ]
        lines = {kind: self._lines(part, kind) for kind in _KINDS}
        top = max(line.values.max(initial=0) for kind in _KINDS for line in lines[kind]) or 1
        label = f"squared change in prediction\n{labels.units(part['insertion'])}".strip()
        y = Axis("change", label, (0, 1.05 * float(top)))
        panels = [
            Panel(title, Axis("fraction", across, (0, 1)), y, lines[kind], 0.75)
            for kind, (title, across) in _KINDS.items()
        ]
        return View(labels.join(names), labels.join(facts), panels)

    def _lines(self, part: xr.Dataset, kind: str) -> list[Series]:
        methods = list(zip(self._methods, cycle(_COLORS)))
        randoms = [(f"{name}, random order", color) for name, color in methods]
        if self._one_random:
            randoms = [("random order", _GREY)]
        fraction, lines = part["fraction"].values, []
        for name, styles in ((kind, methods), (f"random_{kind}", randoms)):
            rows, areas = self._rows(part, name), self._rows(part, f"{name}_auc")
            for (method, color), row, area in zip(styles, rows, areas, strict=False):
                known = np.isfinite(row)  # methods may differ in their steps
                names = [f"{method} at {x:.3g}" for x in fraction[known]]
                legend = labels.number(f"{method}: area", area.item(), digits=3)
                lines.append(
                    Series(row[known], fraction[known], names, color, name != kind, legend)
                )
        return lines

    def _rows(self, part: xr.Dataset, name: str) -> np.ndarray:
        """A row for each method."""
        array = part.variables[name]
        rest = {dim: n for dim, n in array.sizes.items() if dim not in self._compared}
        sizes = {dim: part.sizes[dim] for dim in self._compared} | rest
        return array.set_dims(sizes).values.reshape(len(self._methods), -1)


def _same(one: xr.Dataset, other: xr.Dataset, name: Hashable) -> bool:
    return one[name].variable.equals(other[name].variable)


def _is_curves(part: object) -> bool:
    return isinstance(part, xr.Dataset) and settings.read(part)["kind"] == "evaluate"
