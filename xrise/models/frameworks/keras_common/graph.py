"""Read the structure of a Keras model, in either version. Neither has public API for this."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple


class Step(NamedTuple):
    """One call of a layer or operation in a functional model."""

    node: Any
    operation: Any
    arguments: list[Any]
    """Symbolic tensors and constants, flattened, without those that are None."""
    outputs: list[Any]


def steps(layer: Any) -> list[Step]:
    """The calls that a functional model makes, in order. Any other layer has none."""
    by_depth = vars(layer).get("_nodes_by_depth", {})
    return [_step(node) for depth in sorted(by_depth, reverse=True) for node in by_depth[depth]]


def _step(node: Any) -> Step:
    if hasattr(node, "operation"):
        operation, given = node.operation, (node.arguments.args, node.arguments.kwargs)
    else:
        operation, given = node.layer, (node.call_args, node.call_kwargs)
    return Step(node, operation, list(leaves(given)), list(leaves(node.outputs)))


def leaves(nested: Any) -> Iterator[Any]:
    if isinstance(nested, dict):
        nested = list(nested.values())
    if isinstance(nested, list | tuple):
        for item in nested:
            yield from leaves(item)
    elif nested is not None:
        yield nested


def all_layers(layer: Any) -> list[Any]:
    """The layer and all those inside it."""
    return list(layer._flatten_layers())


def builtin_name(layer: Any) -> str | None:
    """The class's name if it is Keras's own. A user's subclass may behave in any way."""
    kind = type(layer)
    return kind.__name__ if kind.__module__.startswith(("keras.", "tf_keras.")) else None


def largest_activation(layer: Any) -> int:
    """The most numbers that one row has between two layers, as far as shapes are declared."""
    sizes = [0]
    for step in steps(vars(layer).get("_functional") or layer):
        shapes = [[size or 1 for size in getattr(each, "shape", ())[1:]] for each in step.outputs]
        sizes += map(math.prod, shapes)
        sizes.append(largest_activation(step.operation))
        if builtin_name(step.operation) == "TimeDistributed":
            sizes.append(shapes[0][0] * largest_activation(step.operation.layer))
    return max(sizes)
