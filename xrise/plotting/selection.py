"""Choose the entries of each selector that a report has room for."""

from collections.abc import Iterator, Mapping
from itertools import product

Selectors = Mapping[str, list[str]]


def allot(selectors: Selectors, views: float) -> dict[str, int]:
    """How many leading entries of each selector to keep. Earlier selectors are served first."""
    counts = {}
    for dim, entries in selectors.items():
        counts[dim] = max(1, min(len(entries), int(views)))
        views /= counts[dim]
    return counts


def choices(counts: Mapping[str, int]) -> Iterator[dict[str, int]]:
    """Every choice among the kept entries, with the last selector changing fastest."""
    for index in product(*map(range, counts.values())):
        yield dict(zip(counts, index, strict=True))


def left_out(selectors: Selectors, counts: Mapping[str, int], lead: str = "Not shown") -> list[str]:
    return [
        f"{lead}: {len(selectors[dim]) - count:,} of the {len(selectors[dim]):,} entries of "
        f"{dim}, from {selectors[dim][count]} on."
        for dim, count in counts.items()
        if count < len(selectors[dim])
    ]
