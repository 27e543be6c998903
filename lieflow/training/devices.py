"""Device selection, GPU locking, mixed precision and seeding."""

import getpass
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from lieflow.errors import InputError

SLOT_BYTES = 3 * 2**30  # a CUDA context and a small model
POLL_SECONDS = 0.2


def select_device(name: str = "auto") -> torch.device:
    """Return the device `name`. `auto` is CUDA if available; `cuda` without it is an InputError."""
    available = torch.cuda.is_available()
    if name == "auto":
        return torch.device("cuda" if available else "cpu")
    if name.startswith("cuda") and not available:
        raise InputError(
            f"device={name} was requested, but torch {torch.__version__} sees no GPU. "
            "Use a GPU node with a CUDA build of torch, or set device=cpu."
        )
    return torch.device(name)


def get_device_name(name: str) -> str:
    if select_device(name).type == "cuda":
        return torch.cuda.get_device_name()
    return str(torch.cpu.get_capabilities().get("cpu_name") or "CPU")


@contextmanager
def acquire_gpu_lock(name: str, exclusive: bool = False) -> Iterator[None]:
    """Wait for a slot on a GPU, and make that GPU the current device. Do nothing on the CPU.

    A GPU has one slot for each `SLOT_BYTES` of memory, among the jobs of one user. A small job
    takes one slot, and an `exclusive` job takes all.
    """
    if select_device(name).type != "cuda":
        yield
        return
    options = []  # (slot index, device index, locks), so that sorting spreads jobs over GPUs
    for device_index in range(torch.cuda.device_count()):
        locks = _list_slot_locks(device_index)
        groups = [locks] if exclusive else [[lock] for lock in locks]
        options += [(slot, device_index, group) for slot, group in enumerate(groups)]
    while True:
        for _, device_index, locks in sorted(options):
            with ExitStack() as stack:
                try:
                    for lock in locks:
                        stack.enter_context(lock)
                except Timeout:
                    continue
                torch.cuda.set_device(device_index)
                yield
                return
        time.sleep(POLL_SECONDS)


def _list_slot_locks(device_index: int) -> list[FileLock]:
    properties = torch.cuda.get_device_properties(device_index)
    # A scheduler numbers each job's GPUs from 0, so only the UUID identifies one.
    prefix = Path(tempfile.gettempdir(), f"lieflow-{getpass.getuser()}-{properties.uuid}")
    slot_count = max(properties.total_memory // SLOT_BYTES, 1)
    return [FileLock(f"{prefix}-{slot}.lock", timeout=0) for slot in range(slot_count)]


def use_mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    """Return an autocast context for bfloat16 if `device` has it natively: emulation is slow."""
    if device.type == "cuda":
        # torch.compile reads this as a constant, where is_bf16_supported would split its graph.
        native = torch.cuda.get_device_properties(device).major >= 8
    else:
        native = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16) if native else nullcontext()


@contextmanager
def flush_denormals() -> Iterator[None]:
    """Round denormal numbers to zero on the CPU, where they are slow.

    Adam's momentum for a ReLU unit that is never active decays to a denormal, and stays there.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def use_seed(seed: int) -> Iterator[None]:
    """Seed torch inside the block, and restore the caller's random state after it."""
    device_indices = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(device_indices):
        torch.manual_seed(seed)
        yield
