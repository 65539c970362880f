"""What this machine offers PyTorch."""

import torch


def run_device(device: str = "auto") -> str:
    """What `--device` comes to: "cuda" or "cpu"."""
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


def has_bfloat16(device: str = "auto") -> bool:
    """Whether it computes in bfloat16 natively. Emulated, that is slower than float32."""
    if run_device(device) == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported())
