"""The process of one side: a timed call for each line of input.

It also runs in the peers' environments, so it needs only the standard library.
"""

import json
import os
import pkgutil
import resource
import sys
import time
from contextlib import contextmanager


def peak_memory() -> int:
    """The most bytes that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def main(function: str, setup: str) -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a library prints goes to the log
    side = contextmanager(pkgutil.resolve_name(f"benchmarks.speed.sides.{function}"))
    with side(**json.loads(setup)) as run:
        print("{}", file=answers)
        for line in sys.stdin:
            start = time.perf_counter()
            facts = run(**json.loads(line)) or {}
            measured = {"seconds": time.perf_counter() - start, "peak": peak_memory()}
            print(json.dumps(measured | facts, default=lambda array: array.tolist()), file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
