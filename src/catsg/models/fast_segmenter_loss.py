"""Cross-entropy and Dice on the layers, cross-entropy on instrument names, and presence."""

import torch
from torch import Tensor
from torch.nn import functional as F

from catsg.graph.vocabulary import NO_OBJECT
from catsg.models.fast_segmenter import Logits


def _shares(labels: Tensor, classes: int, cell: int) -> Tensor:
    """Each class's share of each cell of pixels: (batch, classes, height / cell, width / cell).

    Labels from `classes` upwards count for nothing.
    """
    cells = F.pixel_unshuffle(labels[:, None], cell).clamp(max=classes).long()
    shares = cells.new_zeros((len(cells), classes + 1, *cells.shape[2:]), dtype=torch.float32)
    weight = shares.new_tensor(1 / cell**2).expand(cells.shape)
    return shares.scatter_add_(1, cells, weight)[:, :classes]


def fast_segmenter_loss(logits: Logits, masks: Tensor, named: Tensor) -> Tensor:
    """`masks`: (batch, height, width) object ids. `named`: (batch,), whether to trust which
    instrument a mask says it is, and not only that it is one."""
    anatomy, instruments = logits.layers.shape[1] - 1, logits.names.shape[1]
    unlabelled = masks == NO_OBJECT
    truth = _shares(masks.clamp(max=anatomy).masked_fill(unlabelled, NO_OBJECT), anatomy + 1, 2)
    log_p = logits.layers.float().contiguous().log_softmax(1)
    labelled = truth.sum(1, keepdim=True)
    cross_entropy = -(truth * log_p).sum() / labelled.sum().clamp(min=1)
    p = log_p.exp() * labelled
    both, either = (p * truth).sum((2, 3)), p.sum((2, 3)) + truth.sum((2, 3))
    pooled_dice = 1 - (2 * both.sum(0) + 200) / (either.sum(0) + 200)
    # Picture by picture, a thin cannula weighs as much as a handpiece.
    instrument_dice = 1 - (2 * both[:, -1] + 20) / (either[:, -1] + 20)

    # Bytes wrap around, which puts anatomy beyond the last instrument.
    names = _shares(masks - anatomy, instruments, 8)
    cells = names.sum((2, 3))
    weights = names / (cells[..., None, None] + 2) * named[:, None, None, None]
    naming = F.cross_entropy(logits.names.float(), weights, reduction="sum")
    naming = naming / weights.sum().clamp(min=1)

    present = torch.cat([truth[:, :anatomy].sum((2, 3)) > 30, cells > 0.7], 1)
    trusted = torch.ones_like(logits.presence, dtype=torch.float32)
    trusted[:, anatomy:] = named[:, None]
    # A picture without an eye teaches through nothing but this term.
    trusted[unlabelled.flatten(1).all(1), :anatomy] = 6
    presence = F.binary_cross_entropy_with_logits(logits.presence.float(), present.float(), trusted)
    return cross_entropy + pooled_dice.mean() + instrument_dice.mean() + 0.6 * naming + 2 * presence
