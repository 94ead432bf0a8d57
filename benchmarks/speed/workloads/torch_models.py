"""The paper's network in PyTorch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks.speed.workloads import GRIDS, Workload, noise


class CnnLstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            nn.Conv2d(before, after, 2, stride)
            for before, after, stride in [(3, 8, 1), (8, 16, 1), (16, 16, 2), (16, 16, 2)]
        )
        self.mixer = nn.Linear(16 + 11, 16)
        # nn.LSTM has no choice of activation.
        self.gates, self.recurrent = nn.Linear(16, 4 * 32), nn.Linear(32, 4 * 32, bias=False)
        self.hidden, self.head = nn.Linear(32, 8), nn.Linear(8, 1)

    def forward(self, video: torch.Tensor, months: torch.Tensor) -> torch.Tensor:
        x = video.flatten(0, 1).permute(0, 3, 1, 2)
        for convolution in self.convolutions:
            below, right = (int(convolution.stride[0] == 1 or size % 2) for size in x.shape[2:])
            x = functional.leaky_relu_(convolution(functional.pad(x, (0, right, 0, below))), 0.3)
        x = x.amax((2, 3)).unflatten(0, video.shape[:2])
        x = functional.leaky_relu_(self.mixer(torch.cat([x, months], -1)), 0.3)
        state = cell = x.new_zeros(len(x), 32)
        for step in self.gates(x.transpose(0, 1)):
            admit, forget, candidate, emit = (step + self.recurrent(state)).chunk(4, 1)
            cell = forget.sigmoid() * cell + admit.sigmoid() * functional.leaky_relu(candidate, 0.2)
            state = emit.sigmoid() * functional.leaky_relu(cell, 0.2)
        return self.head(functional.leaky_relu(self.hidden(state), 0.2))

    def take_keras_weights(self, weights: Sequence[np.ndarray]) -> None:
        *first, kernel, recurrent, bias = weights[:-4]
        ordered = [*first, kernel, bias, recurrent, *weights[-4:]]
        for parameter, array in zip(self.parameters(), ordered, strict=True):
            moved = array.transpose(3, 2, 0, 1) if array.ndim == 4 else array.T
            parameter.data.copy_(torch.from_numpy(moved))


def cnn_lstm(instances: int, device: str = "cpu") -> Workload:
    """With random weights."""
    torch.manual_seed(0)
    model = CnnLstm().eval()
    for parameter in model.parameters():
        if parameter.ndim > 1:
            nn.init.xavier_uniform_(parameter)
    model.to(device)

    @torch.inference_mode()
    def call(*arrays: torch.Tensor) -> np.ndarray:
        return model(*arrays).cpu().numpy()

    arrays = [noise(instances, *GRIDS["paper"]), noise(instances, GRIDS["paper"][0], 11)]
    return Workload(model, arrays, lambda: (lambda x: torch.from_numpy(x).to(device), call))
