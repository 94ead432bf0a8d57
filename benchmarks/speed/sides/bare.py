"""The ceiling: a framework's fastest call, in a loop over batches that are already made."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from benchmarks.speed import workloads


def loop(**workload):
    yield looper(workloads.load(instances=1, **workload))


def looper(workload: workloads.Workload):
    native, call = workload.tuned()
    arrays = [np.asarray(array[:1], np.float32) for array in workload.arrays]

    @cache
    def ready_made(batch: int, caller: int) -> list:
        return [native(array.repeat(batch, axis=0)) for array in arrays]

    def rate_of(inputs: list, seconds: float) -> float:
        start = time.perf_counter()
        for calls in itertools.count(1):
            call(*inputs)
            if (spent := time.perf_counter() - start) >= seconds:
                return calls * len(inputs[0]) / spent

    def run(batch: int, callers: int, seconds: float) -> dict:
        batches = [ready_made(batch, caller) for caller in range(callers)]
        with ThreadPoolExecutor(callers) as pool:
            # Rates are added, so that waiting for the last caller does not count against the loop.
            rate = sum(pool.map(rate_of, batches, [seconds] * callers))
        return {"evaluations": rate * seconds, "seconds": seconds}

    return run
