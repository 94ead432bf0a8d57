"""PyTorch modules, TorchScript and exported programs."""

import copy
import io
from collections.abc import Hashable
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import torch

from xrise.models.adapter import MIB, Adapter
from xrise.models.digest import digest, settings
from xrise.models.signature import Input, Signature
from xrise.models.spec import Batch


def adapt(model: Any) -> Adapter | None:
    if isinstance(model, torch.export.ExportedProgram):
        return Exported(model)
    return Module(model) if isinstance(model, torch.nn.Module) else None


def reduce(obj: Any) -> tuple | None:
    for kind, module, load in (
        (torch.jit.ScriptModule, torch.jit, _load_script),
        (torch.export.ExportedProgram, torch.export, _load_exported),
    ):
        if isinstance(obj, kind):
            file = io.BytesIO()
            module.save(obj, file)
            return load, (file.getvalue(),)
    return None


def _load_script(content: bytes) -> Any:
    return torch.jit.load(io.BytesIO(content))


def _load_exported(content: bytes) -> Any:
    return torch.export.load(io.BytesIO(content))


class Module(Adapter):
    may_compile_each_size = False
    tries_sizes = True

    @property
    def description(self) -> str:
        return f"PyTorch {type(self.model).__name__}"

    @property
    def may_write_input(self) -> bool:  # type: ignore[override]
        return self._placement[0].type == "cpu"

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float64 if self._placement[1] == torch.float64 else np.float32)

    @property
    def batch_bytes(self) -> int:
        device = self._placement[0]
        if device.type != "cuda":
            return 4 * MIB
        # Many calls share the device, and each needs many times its input.
        return min(64 * MIB, torch.cuda.get_device_properties(device).total_memory // 1024)

    def working_bytes(self, probe: Batch) -> int:
        sizes = [0]

        def record(_module: Any, _inputs: Any, output: Any) -> None:
            heads = output if isinstance(output, tuple) else (output,)
            sizes.extend(head.nbytes for head in heads if isinstance(head, torch.Tensor))

        network = self._private_copy()
        for module in network.modules():
            if not isinstance(module, torch.jit.ScriptModule):  # it takes no hooks
                module.register_forward_hook(record)
        self._run(network, probe)
        return max(super().working_bytes(probe), 4 * max(sizes) // probe.rows)

    def plain(self, batch: Batch) -> Any:
        return self._run(self._network, batch)

    def fingerprint(self) -> str:
        layers = [
            (name, getattr(module, "original_name", None) or _settings(module))
            for name, module in self.model.named_modules()
        ]
        return digest(layers, map(_bytes, self._tensors()))

    def state(self) -> Hashable:
        return self.fingerprint(), tuple(tensor.device for tensor in self._tensors())

    def _tensors(self) -> list[Any]:
        loose = (value for module in self.model.modules() for value in vars(module).values())
        held = chain(self.model.parameters(), self.model.buffers(), loose)
        return [value for value in held if isinstance(value, torch.Tensor)]

    @cached_property
    def _placement(self) -> tuple[Any, Any]:
        """The device and floating type of the model's first weight."""
        weights = (tensor for tensor in self._tensors() if tensor.is_floating_point())
        first = next(weights, torch.zeros(()))
        return first.device, first.dtype

    @cached_property
    def _network(self) -> Any:
        return self._private_copy()

    def _private_copy(self) -> Any:
        """A copy in evaluation mode that shares the weights. The user's module keeps its mode."""
        buffers = set(map(id, self.model.buffers()))
        shared = {id(tensor): tensor for tensor in self._tensors() if id(tensor) not in buffers}
        network = copy.deepcopy(self.model, shared)
        for module in network.modules():
            module.training = False  # eval() itself is refused by exported modules
        return network

    def _run(self, network: Any, batch: Batch) -> Any:
        with torch.inference_mode():
            tensors = batch.map(self._to_tensor)
            return network(tensors.video, *tensors.args, **tensors.kwargs)

    def _to_tensor(self, array: np.ndarray) -> Any:
        device, dtype = self._placement
        tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
        return tensor.to(device, dtype if tensor.is_floating_point() else None)


class Exported(Module):
    """A program from `torch.export`. It runs in the mode in which it was exported."""

    @cached_property
    def signature(self) -> Signature:
        names = self.model.graph_signature.user_inputs
        examples = {node.name: node.meta.get("val") for node in self.model.graph.nodes}
        return Signature([_input(name, examples[name]) for name in names])

    def working_bytes(self, probe: Batch) -> int:
        return Adapter.working_bytes(self, probe)

    def plain(self, batch: Batch) -> Any:
        with torch.inference_mode():
            tensors = [self._to_tensor(array) for array in self.signature.bind(batch).values()]
            args, kwargs = self.model.call_spec.in_spec.unflatten(tensors)
            return self._network(*args, **kwargs)

    def fingerprint(self) -> str:
        calls = [str(node.target) for node in self.model.graph.nodes if node.op == "call_function"]
        return digest(calls, map(_bytes, self._tensors()))

    def _tensors(self) -> list[Any]:
        held = sorted((self.model.state_dict | self.model.constants).items())
        return [value for _, value in held if isinstance(value, torch.Tensor)]

    def _private_copy(self) -> Any:
        return self.model.module()


def _settings(module: Any) -> tuple:
    return settings(module, "forward", {"training"})


def _input(name: str, example: Any) -> Input:
    shape = tuple(size if isinstance(size, int) else None for size in example.shape)
    dtype = torch.float32 if example.dtype == torch.bfloat16 else example.dtype
    return Input(name, shape, torch.zeros((), dtype=dtype).numpy().dtype)


def _bytes(tensor: Any) -> np.ndarray:
    dense = tensor.detach().to_dense().cpu().contiguous()
    return dense.reshape(-1).view(torch.uint8).numpy()
