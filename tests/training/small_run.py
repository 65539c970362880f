"""A few steps on a tiny network, as a program: `small_run FOLDER PROCESSES [STEP TO DIE AT]`."""

import os
import signal
import sys
from pathlib import Path

import torch

from catsg.training import loop


class Points:
    def __getitem__(self, number):
        point = torch.randn(3, generator=torch.Generator().manual_seed(number))
        return point, point.sum(0, keepdim=True)


def train(work=None, processes=1, after_step=None, dropout=0.0, rate=0.05, precision="auto"):
    """Every step sees the same eight samples, however many processes share them."""
    torch.manual_seed(0)
    layers = torch.nn.Linear(3, 8), torch.nn.Dropout(dropout), torch.nn.Linear(8, 1)
    network = torch.nn.Sequential(*layers)
    losses = loop.fit(
        network,
        lambda batch: (network(batch[0]) - batch[1]).square().mean(),
        Points(),
        loop.Schedule(steps=20, batch_size=8 // processes, rate=rate),
        hardware=loop.Hardware("cpu", processes, precision=precision),
        work=work,
        after_step=after_step,
    )
    return torch.nn.utils.parameters_to_vector(network.parameters()).detach(), losses


def die(step):
    if step == int(sys.argv[3]):
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


if __name__ == "__main__":
    loop.CHECKPOINT_EVERY_S = -1
    folder, dying = Path(sys.argv[1]), len(sys.argv) > 3
    weights, _ = train(folder, int(sys.argv[2]), die if dying else None, dropout=0.3 * dying)
    with (folder / "weights.txt").open("a", encoding="utf-8") as file:
        print(*weights.tolist(), file=file)
