"""Pretrained transformers models, by name or folder, with 4-bit weights under trainable LoRA."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub.errors import GatedRepoError
from torch import Tensor
from torch.nn import functional as F

from catsg.errors import CatsgError, needs_extra
from catsg.training.devices import has_bfloat16, run_device

NOT_ANSWER = -100
"""Label of a token that is prompt or padding."""


@dataclass(frozen=True)
class Lora:
    rank: int
    alpha: int
    dropout: float
    four_bit: bool = True
    """NF4 with double quantisation, as in QLoRA (Dettmers et al., 2023)."""


class ModelUnavailable(CatsgError):
    """A pretrained model is gated, misspelt, out of reach or not of the kind that is needed."""


@contextmanager
def _fetching(name: str) -> Iterator[None]:
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        if isinstance(error.__cause__, GatedRepoError):
            raise ModelUnavailable(
                f"{name}: the model is gated. Accept its licence at https://huggingface.co/{name}, "
                "then run: hf auth login"
            ) from error
        cause = str(error).strip().partition("\n")[0]
        if Path(name).is_dir():
            raise ModelUnavailable(f"{name}: no usable model in this folder ({cause})") from error
        raise ModelUnavailable(
            f"{name}: the model could not be loaded ({cause}). Check the name, or give a folder "
            f"that was filled by: hf download {name} --local-dir FOLDER"
        ) from error


def pretrained(auto_class: Any, name: str, **options: Any) -> Any:
    """A configuration, tokenizer, processor or model. Code that comes with one is never run."""
    with _fetching(name):
        return auto_class.from_pretrained(name, trust_remote_code=False, **options)


def _import_peft() -> Any:
    """On import, bitsandbytes downloads and runs a CPU kernel if it can import `kernels`."""
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    modules: dict[str, Any] = sys.modules
    kernels, modules["kernels"] = modules.get("kernels"), None
    with needs_extra("baselines"):
        try:
            import_module("bitsandbytes")
        finally:
            del modules["kernels"]
            if kernels:
                modules["kernels"] = kernels
        return import_module("peft")


def load_with_lora(auto_class: Any, name: str, lora: Lora, device: str = "auto") -> Any:
    """A peft model in which only adapters, on every linear layer of the language model, train."""
    peft, device = _import_peft(), run_device(device)
    dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
    options = {"dtype": dtype, "device_map": device, "use_safetensors": True}
    if lora.four_bit:
        options["quantization_config"] = transformers.BitsAndBytesConfig(
            load_in_4bit=True,
            bnb_4bit_quant_type="nf4",
            bnb_4bit_use_double_quant=True,
            bnb_4bit_compute_dtype=dtype,
        )
    model = pretrained(auto_class, name, **options)
    decoder = set(model.get_decoder().modules()) - {model.get_output_embeddings()}
    linear = (torch.nn.Linear, transformers.pytorch_utils.Conv1D)
    targets = []
    for path, module in model.named_modules():
        if hasattr(module, "support_avx512bf16_for_cpu"):
            # Evaluation would repack the weights for the kernel that is not downloaded.
            module.support_avx512bf16_for_cpu = False
        if module in decoder and isinstance(module, linear):
            targets.append(path)
    if device == "cuda":
        model.gradient_checkpointing_enable({"use_reentrant": False})
    adapters = peft.LoraConfig(
        r=lora.rank, lora_alpha=lora.alpha, lora_dropout=lora.dropout, target_modules=targets
    )
    return peft.get_peft_model(model, adapters)


def adapter_weights(model: torch.nn.Module) -> dict[str, Tensor]:
    """A copy of what trains, for safetensors and for `load_state_dict(strict=False)`."""
    named = model.named_parameters()
    return {name: value.detach().cpu().clone() for name, value in named if value.requires_grad}


def answer_loss(model: Any, batch: dict[str, Tensor], weights: Tensor | None = None) -> Tensor:
    """Cross-entropy where `labels` is not `NOT_ANSWER`, with `weights` per token id."""
    inputs = {name: value for name, value in batch.items() if name != "labels"}
    following = batch["labels"][:, 1:]
    # Logits for the whole vocabulary at each token of the prompt would be most of the memory.
    places = (following != NOT_ANSWER).any(0).nonzero()[:, 0]
    logits = model(**inputs, logits_to_keep=places, use_cache=False).logits.float()
    weights = None if weights is None else weights.to(logits)
    return F.cross_entropy(logits.flatten(0, 1), following[:, places].flatten(), weights)
