"""The Markdown table, and the targets that its rows are held to."""

import operator
import platform
import re
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.speed.race import CORES, Timing

_COMPARISONS = {"≥": operator.ge, "≤": operator.le, ">": operator.gt, "<": operator.lt}
_PACKAGES = ["xrise", "numpy", "dask", "tensorflow", "keras", "torch", "onnxruntime"]


class Row(NamedTuple):
    case: str
    cold: str = ""
    warm: str = ""
    reference: str = ""
    ratio: str = ""
    target: str = ""
    met: str = ""

    def __str__(self) -> str:
        return f"| {' | '.join(self)} |"

    def held_to(self, ratio: float, target: str = "") -> "Row":
        """With its ratio, and the verdict on a target such as ``"≥ 20"``."""
        row = self._replace(ratio=number(ratio), target=target)
        if not target:
            return row
        sign, limit = target.split()
        return row._replace(met="yes" if _COMPARISONS[sign](ratio, float(limit)) else "**no**")


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def seconds(value: float) -> str:
    return f"{number(value)} s"


def megabytes(value: float) -> str:
    return f"{number(value / 1e6)} MB"


def per_second(value: float) -> str:
    return f"{number(value)} /s"


def times(case: str, ours: Timing, reference: str = "") -> Row:
    return Row(case, seconds(ours.cold), seconds(ours.warm), reference)


def rates(case: str, ours: Timing, theirs: Timing, target: str = "") -> Row:
    """Evaluations a second, ours over theirs."""
    reference = f"{per_second(theirs.rate)} ({theirs.side.tuning})"
    row = Row(case, per_second(ours.cold_rate), per_second(ours.rate), reference)
    return row.held_to(ours.rate / theirs.rate, target)


def not_run(case: str, needs: str) -> Row:
    return Row(case, met=f"not run: needs {needs}")


def heading(quick: bool) -> str:
    memory = psutil.virtual_memory().total / 2**30
    packages = ", ".join(filter(None, map(_installed, _PACKAGES)))
    lines = [
        f"{_processor()}, {CORES} cores, {memory:.0f} GiB, {platform.system()}.",
        f"Python {platform.python_version()}, {packages}.",
        *(["Tiny sizes: these figures and verdicts mean nothing."] if quick else []),
        "",
        Row("Case", "xrise cold", "xrise warm", "Reference", "Ratio", "Target", "Met"),
        Row(*["---"] * len(Row._fields)),
    ]
    return "\n".join(map(str, lines))


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.+)", info.read_text())
    return f"{named[1]} ({platform.machine()})" if named else platform.machine()


def _installed(package: str) -> str | None:
    try:
        return f"{package} {version(package)}"
    except PackageNotFoundError:
        return None
