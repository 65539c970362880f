"""The one training loop, on Lightning Fabric: any device, seeded, and resumable to the step."""

import hashlib
import logging
import pickle
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

import torch
from lightning.fabric import Fabric
from lightning.fabric.strategies import DDPStrategy
from torch import Tensor, nn
from torch.utils.data import DataLoader

from catsg.errors import CatsgError
from catsg.files import replacing
from catsg.terminal import progress, say
from catsg.training.devices import has_bfloat16, run_device

CHECKPOINT_EVERY_S = 60.0


class Samples(Protocol):
    def __getitem__(self, number: int, /) -> Any:
        """Sample number 0, 1, 2 and so on without end; the same whenever it is asked for."""


@dataclass(frozen=True)
class Hardware:
    device: str = "auto"
    devices: int = 1
    nodes: int = 1
    precision: str = "auto"
    loaders: int = 0
    """Processes that prepare samples."""

    def fabric(self, mixed: bool) -> Fabric:
        """`mixed`: whether the network is large enough to gain from a fast bfloat16."""
        automatic = "bf16-mixed" if mixed and has_bfloat16(self.device) else "32-true"
        precision: Any = automatic if self.precision == "auto" else self.precision
        several = self.devices * self.nodes > 1
        strategy = DDPStrategy(find_unused_parameters=True) if several else "auto"
        logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
        try:
            return Fabric(
                accelerator=run_device() if self.device == "auto" else self.device,
                devices=self.devices,
                num_nodes=self.nodes,
                precision=precision,
                strategy=strategy,
            )
        except (ValueError, RuntimeError) as error:
            raise CatsgError(f"cannot train on {self.device!r}: {error}") from error


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    rate: float
    seed: int = 0
    weight_decay: float = 0.05
    clip: float = 1.0
    decay: bool = True
    """After a short warm-up the rate falls to zero in a straight line, or else stays."""
    mixed: bool = False
    averaged: int = 0
    """The result is the mean of the weights after this many last steps."""

    def factor(self, step: int) -> float:
        warm = (step + 1) / max(1, min(150, self.steps // 15))
        return min(warm, 1 - step / self.steps if self.decay else 1)


class _Objective(nn.Module):
    """Fabric applies precision and shares gradients around `forward` alone."""

    def __init__(self, network: nn.Module, loss: Callable[[Any], Tensor]) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def forward(self, batch: Any) -> Tensor:
        return self.loss(batch)


def fit(
    network: nn.Module,
    loss: Callable[[Any], Tensor],
    samples: Samples,
    schedule: Schedule,
    *,
    hardware: Hardware | None = None,
    groups: list[dict[str, Any]] | None = None,
    collate: Callable[[list[Any]], Any] | None = None,
    work: Path | None = None,
    identity: object = None,
    after_step: Callable[[int], None] | None = None,
    label: str = "Training",
) -> list[float]:
    """Train `network` in place, leave it on the CPU in evaluation mode, and return the losses.

    A checkpoint under `work` is resumed if the schedule and the `repr` of `identity`, which should
    name the data and the settings, are the same. Of several processes, only the first returns.
    """
    hardware = hardware or Hardware()
    fabric = hardware.fabric(schedule.mixed)
    fabric.launch()
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    objective = fabric.setup_module(_Objective(network, loss))
    # The fused optimiser undoes float16's loss scaling itself, too late for clipping.
    fused = hardware.precision not in ("16", "16-mixed")
    adam = torch.optim.AdamW(
        groups or trained, schedule.rate, weight_decay=schedule.weight_decay, fused=fused
    )
    rates = [group["lr"] for group in adam.param_groups]
    run = hashlib.sha256(repr((schedule, identity, fabric.world_size)).encode()).hexdigest()[:12]
    checkpoint = work / f"checkpoint-{run}.pt" if work else None
    losses: list[float] = []
    if checkpoint and checkpoint.exists():
        losses = _resume(checkpoint, network, adam)
        if fabric.is_global_zero:
            say(f"{label}: resuming at step {len(losses)} of {schedule.steps}")
    reached: Any = fabric.all_reduce(torch.tensor(len(losses)), reduce_op="sum")
    if reached != len(losses) * fabric.world_size:
        raise CatsgError(f"{work}: to resume, every node needs this folder on a shared file system")
    optimizer: Any = fabric.setup_optimizers(adam)

    size, first = schedule.batch_size, len(losses)
    turns = range(first * fabric.world_size, schedule.steps * fabric.world_size)
    numbers: Any = [
        range(n * size, (n + 1) * size) for n in turns[fabric.global_rank :: fabric.world_size]
    ]
    dataset: Any = samples
    batches = DataLoader(
        dataset, batch_sampler=numbers, collate_fn=collate, num_workers=hardware.loaders
    )
    saved_at = time.monotonic()
    bar = progress(label, schedule.steps) if fabric.is_global_zero else nullcontext(None)
    with bar as show:
        for step, batch in enumerate(batches, first):
            torch.manual_seed(hash((schedule.seed, step, fabric.global_rank)))
            network.train()
            for group, rate in zip(adam.param_groups, rates, strict=True):
                group["lr"] = rate * schedule.factor(step)
            value = objective(fabric.to_device(batch))
            fabric.backward(value)
            fabric.clip_gradients(
                objective, optimizer, max_norm=schedule.clip, error_if_nonfinite=False
            )
            optimizer.step()
            optimizer.zero_grad()
            if schedule.averaged:
                _average(adam, step + 1 - schedule.steps + schedule.averaged, schedule.averaged)
            losses.append(value.item())
            if show:
                show(step + 1)
            if after_step:
                after_step(step + 1)
            if time.monotonic() - saved_at > CHECKPOINT_EVERY_S and fabric.is_global_zero:
                saved_at, recent = time.monotonic(), fmean(losses[-50:])
                say(f"{label}: step {step + 1} of {schedule.steps}, loss {recent:.3f}")
                if checkpoint:
                    _save(checkpoint, network, adam, losses)
    fabric.barrier()
    if fabric.world_size > 1:
        torch.distributed.destroy_process_group()
    if not fabric.is_global_zero:
        raise SystemExit(0)
    if not all(weights.isfinite().all() for weights in trained):
        raise CatsgError(f"{label}: training diverged; try --precision 32-true or another --seed")
    network.cpu().eval()
    return losses


@torch.no_grad()
def _average(adam: torch.optim.Optimizer, count: int, last: int) -> None:
    """The running mean lies in the optimiser's state, so that checkpoints hold it."""
    for weights, state in adam.state.items() if count > 0 else ():
        state["mean"] = state.get("mean", weights).lerp(weights, 1 / count)
        if count == last:
            weights.copy_(state["mean"])


def _resume(path: Path, network: nn.Module, adam: torch.optim.Optimizer) -> list[float]:
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        network.load_state_dict(saved["network"], strict=False)
        adam.load_state_dict(saved["optimizer"])
    except (RuntimeError, OSError, EOFError, KeyError, ValueError, pickle.UnpicklingError) as error:
        raise CatsgError(f"{path}: the checkpoint is damaged; delete it to start again") from error
    return list(saved["losses"])


def _save(path: Path, network: nn.Module, adam: torch.optim.Optimizer, losses: list[float]) -> None:
    frozen = {name for name, weights in network.named_parameters() if not weights.requires_grad}
    state = {name: value for name, value in network.state_dict().items() if name not in frozen}
    with replacing(path) as draft, draft.open("wb") as file:
        try:
            torch.save({"network": state, "optimizer": adam.state_dict(), "losses": losses}, file)
        except RuntimeError as error:
            # PyTorch hides a full disk behind a complaint of its zip writer.
            raise (error.__context__ or error) from None
