"""Replay of a function's kernels as one CUDA graph, which removes their launch overhead."""

import logging
import warnings
from collections.abc import Callable

import torch

logger = logging.getLogger(__name__)

WARMUP_CALLS = 3  # they create the optimiser's state, cuBLAS workspaces and compiled kernels


class GraphedFunction:
    """Calls `function` eagerly `WARMUP_CALLS` times, and from then on replays its capture.

    Each call has the effect of one call of `function`, random numbers included. If `function`
    synchronises with the host, which a graph cannot do, it stays eager.
    """

    def __init__(self, function: Callable[[], None], device: torch.device) -> None:
        self.function, self.device = function, device
        self.graph: torch.cuda.CUDAGraph | None = None
        self._stream = torch.cuda.Stream(device)  # the default stream cannot be captured
        self._call_count = 0

    def __call__(self) -> None:
        if self.graph:
            self.graph.replay()
            return
        self._call_count += 1
        with torch.cuda.device(self.device):
            if self._call_count != WARMUP_CALLS:
                self._call_eagerly()
            elif self._detect_synchronisation():
                logger.warning("The loss synchronises with the host: training without a graph.")
            else:
                self.graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(self.graph, stream=self._stream):
                    self.function()  # recorded, not executed

    def _call_eagerly(self) -> None:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self.function()
        torch.cuda.current_stream().wait_stream(self._stream)

    def _detect_synchronisation(self) -> bool:
        """Make one eager call, and return whether it synchronised."""
        previous_mode = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                self._call_eagerly()
            finally:
                torch.cuda.set_sync_debug_mode(previous_mode)
        return any("called a synchronizing" in str(warning.message) for warning in caught)
