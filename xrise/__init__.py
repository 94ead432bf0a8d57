"""Where and when did the weather matter to a black-box model's forecast?

Importing the package adds ``.rise`` to every DataArray and Dataset. Each of its methods is also a
function here.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from xrise import accessor, datasets
from xrise.diagnostics import convergence
from xrise.faithfulness import evaluate
from xrise.masking.methods import Bernoulli, Fade, Gaussian, Occlusion
from xrise.models import Model
from xrise.progress import compute
from xrise.records import video, windows
from xrise.saliency import explain, masks
from xrise.version import __version__

if TYPE_CHECKING:
    from xrise.plotting import plot, report
    from xrise.store import open_store, to_zarr

__all__ = [
    "Bernoulli",
    "Fade",
    "Gaussian",
    "Model",
    "Occlusion",
    "__version__",
    "accessor",
    "compute",
    "convergence",
    "datasets",
    "evaluate",
    "explain",
    "masks",
    "open_store",
    "plot",
    "report",
    "to_zarr",
    "video",
    "windows",
]

# These bring in libraries that are slow to import.
_ON_FIRST_USE = {
    "plot": "plotting",
    "report": "plotting",
    "open_store": "store",
    "to_zarr": "store",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'xrise' has no attribute {name!r}")
    return getattr(import_module(f"xrise.{_ON_FIRST_USE[name]}"), name)


def __dir__() -> list[str]:
    return __all__
