"""A training step as one CUDA graph. Launched one by one, its hundreds of small kernels leave a GPU mostly idle."""

from collections.abc import Callable

import torch
from torch import Tensor

Step = Callable[[Tensor, Tensor | float], Tensor]
"""From the runs of a batch and the share of the full learning rate, to the size of the slope."""

REHEARSALS = 3  # optimisers and libraries set themselves up in their first calls, which a graph cannot hold


class Replay:
    """A step that must do the same work every time, and never wait for a value on the device."""

    def __init__(self, step: Step, batch: int, device: torch.device) -> None:
        self._step, self._device, self._calls = step, device, 0
        self._runs, self._pace = torch.zeros(batch, dtype=torch.long, device=device), torch.zeros((), device=device)
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(device)

    def __call__(self, runs: Tensor, pace: Tensor | float) -> Tensor:
        self._calls += 1
        self._stream.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            self._runs.copy_(runs)
            self._pace.fill_(pace)
            if self._calls <= REHEARSALS:
                return self._step(self._runs, self._pace).cpu()
            if self._calls == REHEARSALS + 1:
                # The app may be predicting on another thread.
                with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                    self._result = self._step(self._runs, self._pace)
            self._graph.replay()
            return self._result.cpu()
