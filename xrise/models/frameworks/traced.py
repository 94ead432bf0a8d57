"""Run a model as one TensorFlow graph."""

import logging
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from xrise.models.adapter import Form
from xrise.models.spec import Batch

logger = logging.getLogger(__name__)

# Freezing copies the weights several times. Large models have long operations, and gain little.
_MOST_FROZEN_WEIGHTS = 2**23


def on_gpu() -> bool:
    return bool(tf.config.list_logical_devices("GPU"))


def traced(call: Callable[[Batch], Any], fixed_rows: int | None, weights: Sequence[Any]) -> Form:
    """`call`, traced once for any number of rows.

    The trace is made by the first call, which checks it before any other thread has it.
    `weights` are the variables that the model's fingerprint covers.
    """
    form = None

    def run(batch: Batch) -> Any:
        nonlocal form
        form = form or _trace(call, fixed_rows, weights, batch)
        return form(batch)

    return run


def _trace(
    call: Callable[[Batch], Any], fixed_rows: int | None, weights: Sequence[Any], example: Batch
) -> Form:
    specs = example.map(lambda a: tf.TensorSpec((fixed_rows, *a.shape[1:]), a.dtype))
    function = tf.function(call).get_concrete_function(specs)
    n_weights = sum(variable.shape.num_elements() for variable in function.variables)
    # A frozen copy of any other variable could go stale unseen.
    is_watched = set(map(id, function.variables)) <= set(map(id, weights))
    if is_watched and not on_gpu() and n_weights <= _MOST_FROZEN_WEIGHTS:
        try:
            frozen = _frozen(function)
            frozen(example)
            return frozen
        except Exception:  # it has state, such as a random seed or a lookup table
            logger.debug("The graph cannot be frozen", exc_info=True)
    return lambda batch: function(batch.map(tf.convert_to_tensor))


def _frozen(function: Any) -> Form:
    """The function with constant weights, run on the thread that calls it.

    A function hands each operation to a pool that all calls share, which is slow when every core
    already has a call. Only a session can be told not to.
    """
    from tensorflow.core.protobuf.config_pb2 import CallableOptions
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    frozen = convert_variables_to_constants_v2(function)
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(frozen.graph.as_graph_def(), name="")
    options = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=-1)
    session = tf.compat.v1.Session(graph=graph, config=options)
    inputs, outputs = ([each.name for each in side] for side in (frozen.inputs, frozen.outputs))
    # `session.run` would check its arguments anew for each call, at 0.1 ms.
    run = session._make_callable_from_options(CallableOptions(feed=inputs, fetch=outputs))
    weakref.finalize(run, session.close)  # one left open at exit prints a traceback
    structure = function.structured_outputs
    return lambda batch: tf.nest.pack_sequence_as(structure, run(*tf.nest.flatten(batch)))
