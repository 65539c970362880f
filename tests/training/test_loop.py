import os
import subprocess
import sys

import pytest
import torch

from catsg.errors import CatsgError
from catsg.training import loop
from tests.training import small_run
from tests.training.small_run import train

LOOPBACK = {
    "MASTER_ADDR": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}


def run(*words):
    command = [sys.executable, small_run.__file__, *map(str, words)]
    return subprocess.run(command, env=os.environ | LOOPBACK, timeout=300).returncode


@pytest.mark.skipif(sys.platform == "win32", reason="names the loopback interface")
def test_two_processes_learn_what_one_does_from_the_same_samples(tmp_path):
    assert run(tmp_path, 2) == 0
    (line,) = (tmp_path / "weights.txt").read_text(encoding="utf-8").splitlines()
    assert list(map(float, line.split())) == pytest.approx(train()[0].tolist(), abs=1e-4)


def test_a_killed_run_resumes_to_the_very_same_weights(tmp_path):
    assert run(tmp_path, 1, 8) != 0
    steps = []
    weights, losses = train(tmp_path, after_step=steps.append, dropout=0.3)
    unbroken_weights, unbroken_losses = train(dropout=0.3)
    assert steps == list(range(8, 21))
    assert torch.equal(weights, unbroken_weights)
    assert losses == unbroken_losses


def test_a_checkpoint_is_ignored_under_other_settings_and_named_if_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", -1)
    train(tmp_path)
    (checkpoint,) = tmp_path.iterdir()
    checkpoint.write_bytes(checkpoint.read_bytes()[:500])
    assert torch.equal(train(tmp_path, rate=0.01)[0], train(rate=0.01)[0])
    with pytest.raises(CatsgError, match=f"{checkpoint.name}: the checkpoint is damaged"):
        train(tmp_path)


def test_mixed_precision_learns_too():
    _, losses = train(precision="bf16-mixed")
    assert losses != train()[1]
    assert losses[-1] < losses[0] / 10


def test_a_run_that_diverges_gives_no_model():
    with pytest.raises(CatsgError, match="diverged"):
        train(rate=1e30)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_a_clear_mistake():
    with pytest.raises(CatsgError, match="cannot train on 'cuda'"):
        loop.Hardware("cuda").fabric(mixed=False)


def test_an_averaged_run_ends_on_the_mean_of_its_last_weights():
    def weights_after_each_step(averaged):
        torch.manual_seed(0)
        network, seen = torch.nn.Linear(1, 1, bias=False), []
        loop.fit(
            network,
            lambda batch: (network(batch[:, None].float()) - 1).square().mean(),
            range(1, 100),
            loop.Schedule(8, 2, 0.1, decay=False, averaged=averaged),
            hardware=loop.Hardware("cpu"),
            after_step=lambda _: seen.append(network.weight.item()),
        )
        return seen

    plain, mean = weights_after_each_step(0), weights_after_each_step(3)[-1]
    assert mean == pytest.approx(sum(plain[-3:]) / 3) and mean != pytest.approx(plain[-1])
