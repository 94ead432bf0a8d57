"""Tell the user's own modules, which a worker may lack, from installed ones."""

import site
import sys
import sysconfig
from functools import lru_cache
from pathlib import Path

_INSTALLED = [
    Path(folder).resolve()
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
]


def is_local(module_name: str | None) -> bool:
    """Whether a module is the main script, or Python source that no installer put in place."""
    package = (module_name or "__main__").partition(".")[0]
    if package in ("__main__", "xrise"):
        return package == "__main__"
    # Read through vars(), so that lazy modules are not woken.
    file = getattr(sys.modules.get(module_name or ""), "__dict__", {}).get("__file__")
    return isinstance(file, str) and _is_loose_source(file)


@lru_cache(maxsize=2**16)
def _is_loose_source(file: str) -> bool:
    if not file.endswith(".py") or "-packages" in file:
        return False
    path = Path(file).resolve()
    return path.exists() and not any(path.is_relative_to(folder) for folder in _INSTALLED)
