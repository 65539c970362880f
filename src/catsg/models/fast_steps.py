"""The `fast` step model's networks. Time is in their input: see `inference.step_history`."""

import torch
from torch import Tensor, nn

IGNORED_FEATURES = 0.15


class Committee(nn.Module):
    """Several three-layer perceptrons side by side, whose answers are averaged."""

    centre: Tensor

    def __init__(self, features: int, steps: int, width: int, members: int) -> None:
        super().__init__()

        def weights(inputs: int, outputs: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-1, 1) / inputs**0.5)

        self.register_buffer("centre", torch.zeros(features))
        self.first = weights(features, width)
        self.second, self.third = weights(width, width), weights(width, steps)
        self.biases = nn.ParameterList(torch.zeros(members, 1, n) for n in (width, width, steps))

    def logits(self, features: Tensor) -> Tensor:
        """(records, features) to (members, records, steps)."""
        first: Tensor = self.first
        if self.training:
            # Each member does without other features, at the cost of masking its weights alone.
            first = first * nn.functional.dropout(torch.ones_like(first[..., :1]), IGNORED_FEATURES)
        hidden = ((features - self.centre)[None] @ first + self.biases[0]).relu()
        hidden = (hidden @ self.second + self.biases[1]).relu()
        return hidden @ self.third + self.biases[2]

    def forward(self, features: Tensor) -> Tensor:
        return self.logits(features).softmax(-1).mean(0)


class FastStepsNetwork(nn.Module):
    """`online` reads the past's features, and `ahead` those and the future's."""

    def __init__(self, features: int, steps: int, width: int, members: int) -> None:
        super().__init__()
        self.online = Committee(features, steps, width, members)
        self.ahead = Committee(2 * features, steps, width, members)

    def loss(self, features: Tensor, steps: Tensor, prices: Tensor) -> Tensor:
        """`prices`: what a member pays for using each of the past's features (the group lasso)."""
        past = features[:, : len(self.online.centre)]
        logits = torch.cat([self.online.logits(past), self.ahead.logits(features)])
        error = nn.functional.cross_entropy(logits.flatten(0, 1), steps.repeat(len(logits)))
        if not prices.any():
            return error
        used = torch.cat([self.online.first.norm(dim=2), self.ahead.first.norm(dim=2)], 1)
        return error + (used * prices.to(used).repeat(3)).sum() / len(logits)
