"""Models that do no work."""

import time

import numpy as np

from benchmarks.speed.workloads import Workload, noise


def one_cell(batch: np.ndarray) -> np.ndarray:
    _, frames, rows, columns, _ = batch.shape
    return batch[:, frames // 2, rows // 2, columns // 2, 0]


def free(instances: int, shape: list[int]) -> Workload:
    return Workload(one_cell, [noise(instances, *shape)])


def sleeper(instances: int, shape: list[int], seconds_a_row: float) -> Workload:
    def sleep(batch: np.ndarray) -> np.ndarray:
        time.sleep(seconds_a_row * len(batch))
        return one_cell(batch)

    return Workload(sleep, [noise(instances, *shape)])
