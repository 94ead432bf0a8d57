"""Pickle Keras objects attribute by attribute.

Keras's own pickles rebuild a model from its config. That fails for custom layers and for most
Lambdas, and silently resets the arguments of a subclassed model that has no `get_config`.
"""

from typing import Any

TRAINING_STATE = frozenset(
    {
        *("optimizer", "loss", "history", "stop_training", "stop_evaluating", "stop_predicting"),
        *("train_function", "test_function", "predict_function", "train_tf_function"),
        *("compiled_loss", "compiled_metrics", "_compile_loss", "_compile_metrics"),
        *("_compile_config", "_loss_tracker", "_eval_epoch_iterator", "_eval_data_handler"),
    }
)
# These lead to every other model that shares a layer, and are only needed to build new ones.
_LINKS = {"_inbound_nodes", "_outbound_nodes", "_inbound_nodes_value", "_outbound_nodes_value"}
# TensorFlow makes its checkpoint records again when it needs them.
_CHECKPOINT_RECORDS = ("_self_unconditional_", "_self_name_based_", "_self_saveable_")


def inference_state(attributes: dict[str, Any]) -> dict[str, Any]:
    """The attributes that a prediction needs."""
    state = {
        name: value
        for name, value in attributes.items()
        if name != "build" and not name.startswith(_CHECKPOINT_RECORDS)
    }
    if "train_function" in state:  # a model; a layer may use these names for its own ends
        state |= dict.fromkeys(TRAINING_STATE & state.keys())
    return state | {name: [] for name in _LINKS & state.keys()}


def blank(kind: type) -> Any:
    return object.__new__(kind)


def set_attributes(obj: Any, state: dict[str, Any]) -> None:
    vars(obj).update(state)


def reduce_tracked(obj: Any) -> tuple | None:
    """Pickle as plain containers those in which Keras and TensorFlow wrap a layer's attributes."""
    name = type(obj).__name__
    if name in ("TrackedList", "ListWrapper"):
        return list, (), None, iter(obj)
    if name in ("TrackedDict", "TrackedOrderedDict", "_DictWrapper"):
        return dict, (), None, None, iter(obj.items())
    if name == "TrackedSet":
        return set, (list(obj),)
    if name == "_TupleWrapper":
        return _same, (obj.__wrapped__,)
    return None


def _same(value: Any) -> Any:
    return value
