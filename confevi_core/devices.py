"""Where to compute."""

import psutil
import torch

from confevi_core.errors import ConfeviError


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device, or else CUDA or Apple's MPS where present."""
    present = ["cpu", *["mps"] * torch.backends.mps.is_available()]
    present += [f"cuda:{index}" for index in reversed(range(torch.cuda.device_count()))]
    wanted = present[-1] if name is None else "cuda:0" if str(name) == "cuda" else str(name)
    if wanted not in present:
        raise ConfeviError(f"There is no device {str(name)!r} here. Choose among {', '.join(present)}.")
    # glibc returns large freed blocks to the system, and faulting them back in costs more than a prediction does.
    # Freeing one block just under its 32 MB ceiling raises that threshold for the rest of the process.
    torch.empty(31 << 20, dtype=torch.uint8)
    return torch.device(wanted)


def free_bytes(device: torch.device) -> int:
    """Apple's GPU shares the computer's memory."""
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 arithmetic is native. Where it is emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
