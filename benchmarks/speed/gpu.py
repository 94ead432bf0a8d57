"""Check PyTorch and Keras on JAX on a GPU against the CPU, and time them against a bare loop.

Run ``python -m benchmarks.speed.gpu``. Without a GPU, both run on the CPU. The bare loop's batches
are already on the device, while xrise makes each one on the host and sends it.
"""

import argparse
import os
import sys
import time
from collections.abc import Iterator
from statistics import median

import numpy as np

from benchmarks.speed import table, workloads
from benchmarks.speed.sides.bare import looper
from benchmarks.speed.sides.library import explainer
from benchmarks.speed.workloads import Workload

TOLERANCE = "≤ 0.001"  # relative L2: responses are small differences of float32 predictions


def pytorch(instances: int) -> tuple[str, Workload, Workload]:
    import torch

    torch.backends.cudnn.allow_tf32 = False  # it keeps only 10 bits of each value
    device = "cuda" if torch.cuda.is_available() else "cpu"
    name = torch.cuda.get_device_name() if device == "cuda" else device
    on_device = workloads.load("torch_models:cnn_lstm", instances=instances, device=device)
    on_cpu = workloads.load("torch_models:cnn_lstm", instances=instances)
    native, call = on_cpu.tuned()
    plain = on_cpu._replace(model=lambda *arrays: call(*map(native, arrays)))
    return f"PyTorch on {name}", on_device, plain


def keras_on_jax(instances: int) -> tuple[str, Workload, Workload]:
    os.environ.update(KERAS_BACKEND="jax", XLA_PYTHON_CLIENT_PREALLOCATE="false")
    import jax

    jax.config.update("jax_default_matmul_precision", "highest")
    workload = workloads.load("keras_models:convlstm", instances=instances)
    model = workload.model
    forward = jax.jit(lambda weights, video: model.stateless_call(*weights, video)[0])

    def call_on(device):
        groups = model.trainable_variables, model.non_trainable_variables
        weights = jax.device_put([[each.value for each in group] for group in groups], device)
        return lambda video: np.asarray(forward(weights, jax.device_put(video, device)))

    device = jax.devices()[0]
    on_device = workload._replace(tuned=lambda: (jax.device_put, call_on(device)))
    plain = workload._replace(model=call_on(jax.devices("cpu")[0]))
    return f"Keras on JAX on {device.device_kind}", on_device, plain


def rows(name: str, on_device: Workload, on_cpu: Workload, quick: bool) -> Iterator[table.Row]:
    explain, loop = explainer(on_device), looper(on_device)

    def our_rate() -> float:
        start = time.perf_counter()
        return explain()["evaluations"] / (time.perf_counter() - start)

    def bare_rate(batch: int, callers: int, seconds: float) -> float:
        return loop(batch, callers, seconds)["evaluations"] / seconds

    def trial(settings: tuple[int, int]) -> float:
        return max(bare_rate(*settings, 0.2) for _ in range(2))

    cold = our_rate()
    batches = [64] if quick else [64, 256, 1024, 4096]
    best = max(((batch, callers) for batch in batches for callers in (1, 2)), key=trial)
    turns = [(our_rate(), bare_rate(*best, 1)) for _ in range(1 if quick else 3)]
    ours, bare = map(median, zip(*turns, strict=True))
    cells = map(table.per_second, (cold, ours, bare))
    yield table.Row(f"{name}: share of a bare loop's rate", *cells).held_to(ours / bare)

    found, expected = (
        explainer(each._replace(arrays=[array[:1] for array in each.arrays]))("saliency")[
            "saliency"
        ]
        for each in (on_device, on_cpu)
    )
    error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    yield table.Row("… difference from the CPU's saliency").held_to(error, TOLERANCE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one instance, and a short search")
    quick = parser.parse_args().quick
    print(table.heading(quick), flush=True)
    verdicts = set()
    for framework in (pytorch, keras_on_jax):
        for row in rows(*framework(1 if quick else 32), quick):
            print(row, flush=True)
            verdicts.add(row.met)
    return int(not verdicts <= {"", "yes"})


if __name__ == "__main__":
    sys.exit(main())
