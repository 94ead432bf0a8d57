"""Any model as one fast, checked function of NumPy batches, here or in another process."""

from xrise.models.prepared import Prepared, prepare
from xrise.models.runner import Runner
from xrise.models.spec import Batch, Model, Share

__all__ = ["Batch", "Model", "Prepared", "Runner", "Share", "prepare"]
