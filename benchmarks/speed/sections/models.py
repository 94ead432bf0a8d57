"""xrise's rate as a share of a bare, tuned loop in the same framework."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.speed.race import Side, race
from benchmarks.speed.sections import Options, bare_loop, paper_bare_loop
from benchmarks.speed.table import Row, not_run, rates

# The workload, the batch sizes to try, and the instances and masks of a call of about a second.
MODELS = {
    "ConvLSTM in Keras": ("keras_models:convlstm", [32, 64, 128, 256], 2, None),
    "3-D CNN in Keras, regional grid": ("keras_models:cnn3d", [1, 2, 4, 16], 1, 400),
    "The paper's CNN-LSTM in PyTorch": ("torch_models:cnn_lstm", [16, 32, 64, 128, 256], 8, None),
    "3-D CNN in ONNX Runtime": ("onnx_models:cnn3d", [1, 4, 16, 64], 4, None),
}
LONGER = 5


def rows(options: Options) -> Iterator[Row]:
    case = "The paper's CNN-LSTM in Keras"
    if options.study:
        yield from _shares(options, case, paper_bare_loop(options), 16, None)
    else:
        yield not_run(case, "--study")
    for case, (workload, batches, *sizes) in MODELS.items():
        yield from _shares(
            options, case, bare_loop(options, {"workload": workload}, batches), *sizes
        )


def _shares(
    options: Options, case: str, bare: Side, instances: int, n_masks: int | None
) -> Iterator[Row]:
    setup = bare.setup | {"instances": options.pick(instances, 1)}
    explain = Side("library:explain", setup, {"n_masks": options.pick(n_masks, 16)})
    sides = {f"{case}: share of a bare loop's rate": explain}
    if "Keras" in case and not options.quick:
        sides["… with `TF_NUM_INTRAOP_THREADS=1`"] = replace(explain, threads=1)
    if not options.quick:
        sides[f"… with {LONGER} times the instances"] = explain.set_up(instances=LONGER * instances)
    *ours, loop = race(*sides.values(), bare, repeats=options.many_repeats)
    for label, timing in zip(sides, ours, strict=True):
        yield rates(label, timing, loop, "≥ 0.9")
