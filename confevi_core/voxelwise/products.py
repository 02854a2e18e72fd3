"""Large matrix products. torch gives them to MKL, which on AMD processors is half as fast as its own oneDNN."""

import torch
from torch import Tensor

_WIDE = torch.backends.cpu.get_cpu_capability() == "AVX512"
_WORTH_IT = 1 << 21  # multiplications


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `torch.nn.functional.linear`."""
    plain = x.is_cpu and x.dtype == weight.dtype == torch.float32 and not (x.requires_grad or weight.requires_grad)
    if _WIDE and plain and x.numel() * weight.shape[0] >= _WORTH_IT:
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return torch.nn.functional.linear(x, weight, bias)


def product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`, of two matrices."""
    return linear(a, b.T)
