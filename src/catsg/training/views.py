"""Augmented views of labelled pictures: sampling, framing, instruments pasted onto other eyes."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from catsg.graph.scene_graphs import Source
from catsg.graph.vocabulary import NO_OBJECT, Vocabulary
from catsg.training.restyle import Picture, darken, recolour_eye, relight, rerecord
from catsg.training.without_eye import without_eye

SHARE_WITHOUT_EYE = 0.04
SHARE_PASTED = 0.5
SHARE_WIDE = 0.22
SHARES = {"human labels": 0.83, "model trained on real labels": 0.1, "simulator": 0.07}
"""Of the views, by where their masks came from, however many pictures each source has."""


@dataclass(frozen=True)
class LabelledPicture:
    picture: Picture
    mask: Picture
    surgery: str
    aspect: float
    """Width over height as recorded; `picture` may be stored in another."""
    source: Source = "human labels"

    @property
    def real(self) -> bool:
        return self.source != "simulator"

    @property
    def named(self) -> bool:
        """A model's own masks teach where instruments are, but would entrench its wrong names."""
        return self.source in ("human labels", "simulator")


def sampling_odds(classes: NDArray[np.bool_], surgeries: list[str]) -> NDArray[np.float64]:
    """Repeat-factor sampling (Gupta et al., 2019), which also evens out the surgeries.

    `classes`: (pictures, objects).
    """
    rarity = np.sqrt(0.15 / classes.mean(0).clip(0.03, 0.15))
    _, surgery, counts = np.unique(surgeries, return_inverse=True, return_counts=True)
    odds = (classes * rarity).max(1).clip(min=1) / counts[surgery].clip(min=12) ** 0.5
    return np.asarray(odds / odds.mean())


class _Donors:
    """Pairs of a picture and an object in it, with rare objects as likely as common ones."""

    def __init__(self, shown: NDArray[np.bool_], odds: NDArray[np.float64]) -> None:
        self.pairs = np.argwhere(shown)
        weights = odds[self.pairs[:, 0]] / shown.sum(0).clip(min=40)[self.pairs[:, 1]]
        self.odds = weights / max(weights.sum(), 1e-12)


class Views:
    """View number n is always the same picture, so its encoder features can be cached."""

    def __init__(
        self,
        pictures: Sequence[LabelledPicture],
        vocabulary: Vocabulary,
        size: tuple[int, int],
        seed: int,
    ) -> None:
        self.pictures, self.vocabulary, self.size, self.seed = pictures, vocabulary, size, seed
        self.limbus = vocabulary.ids("object", vocabulary.roles.limbus)
        objects = len(vocabulary.objects)
        self.classes = classes = np.array(
            [np.bincount(p.mask[::2, ::2].ravel(), minlength=256)[:objects] > 8 for p in pictures]
        )
        odds = sampling_odds(classes, [p.surgery for p in pictures])
        sources = np.array([p.source for p in pictures])
        for source in np.unique(sources):
            odds[sources == source] *= SHARES.get(source, 0.1) / odds[sources == source].sum()
        self.odds = odds / odds.sum()
        self.subjects = np.zeros(256, bool)
        self.subjects[vocabulary.ids("object", vocabulary.roles.subjects)] = True
        givers = classes & np.array([p.real and p.named for p in pictures])[:, None]
        self.instruments = _Donors(givers & vocabulary.is_instrument, odds)
        self.bystanders = _Donors(givers & self.subjects[:objects], odds)
        self.subjects[:objects] |= vocabulary.is_instrument

    def __getitem__(self, number: int) -> tuple[Picture, Picture, bool]:
        rng = np.random.default_rng([self.seed, number])
        source = self.pictures[rng.choice(len(self.pictures), p=self.odds)]
        if self.limbus and rng.random() < SHARE_WITHOUT_EYE:
            picture = rerecord(without_eye(self.size, source.picture, rng), rng)
            return picture, np.full(self.size, NO_OBJECT, np.uint8), True
        picture, mask = source.picture, source.mask
        # Many microscopes show a small eye in a pool of hard light, with the speculum far out.
        wide = source.real and source.named and rng.random() < SHARE_WIDE
        if source.real:
            picture = recolour_eye(picture, mask, self.vocabulary, 0.7 if wide else 0.15, rng)
            if rng.random() < SHARE_PASTED:
                picture, mask = self._paste(picture, mask, self.instruments, 35, 0.12, rng)
        picture, mask = self._frame(picture, mask, source.aspect, wide, rng)
        if wide and rng.random() < 0.6:
            picture, mask = self._paste(picture, mask, self.bystanders, 120, 0.2, rng)
        if wide or (source.real and rng.random() < 0.75):
            spotlight = rng.random() < (0.85 if wide else 0.1)
            picture = relight(picture, *self._eye(mask), spotlight, rng)
        return rerecord(picture, rng), mask, source.named

    def _eye(self, mask: Picture) -> tuple[tuple[float, float], float]:
        """Centre and radius of the limbus in pixels, or the picture's middle without one."""
        y, x = np.nonzero(np.isin(mask[::4, ::4], self.limbus))
        if len(x) < 20:
            return (mask.shape[1] / 2, mask.shape[0] / 2), mask.shape[0] / 3
        return (4 * float(x.mean()), 4 * float(y.mean())), 4 * (len(x) / np.pi) ** 0.5

    def _paste(
        self,
        picture: Picture,
        mask: Picture,
        donors: _Donors,
        turn_degrees: float,
        shift_radii: float,
        rng: Generator,
    ) -> tuple[Picture, Picture]:
        """Lay another frame's object at the same place relative to the eye, turned about it."""
        if not len(donors.pairs):
            return picture, mask
        index, pasted = donors.pairs[rng.choice(len(donors.pairs), p=donors.odds)]
        donor = self.pictures[index]
        (centre, radius), (donor_centre, donor_radius) = self._eye(mask), self._eye(donor.mask)
        scale = np.clip(radius / donor_radius, 0.6, 1.4) * rng.uniform(0.9, 1.15)
        move = cv2.getRotationMatrix2D(donor_centre, rng.normal(0, turn_degrees), scale)
        move[:, 2] += np.subtract(centre, donor_centre) + rng.normal(0, shift_radii * radius, 2)
        size = mask.shape[::-1]
        # Repeated borders let a shaft go on to the picture's edge.
        border = cv2.BORDER_REPLICATE
        cut = (donor.mask == pasted).astype(np.float32)
        share = cv2.warpAffine(cut, move, size, borderMode=border)
        twice = self.vocabulary.is_instrument[pasted] and (mask == pasted).any()
        if twice or not 0 < (share > 0.5).mean() < 0.3:
            return picture, mask
        light = (np.array(cv2.mean(picture)[:3]) + 1) / (np.array(cv2.mean(donor.picture)[:3]) + 1)
        moved = cv2.warpAffine(donor.picture, move, size, borderMode=border)
        soft = cv2.blur(share, (3, 3))
        picture = cv2.blendLinear(cv2.transform(moved, np.diag(light)), picture, soft, 1 - soft)
        return picture, np.where(share > 0.5, np.uint8(pasted), mask)

    def _frame(
        self, picture: Picture, mask: Picture, aspect: float, wide: bool, rng: Generator
    ) -> tuple[Picture, Picture]:
        """Mirror, turn, zoom, stretch and pan. The new margin is dark, or unlabelled."""
        height, width = self.size
        stored = np.array(mask.shape[::-1])
        angle = rng.normal(0, 0.15) + rng.choice([0, np.pi, rng.uniform(0, 7)], p=[0.7, 0.22, 0.08])
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        zoom = rng.uniform(0.5, 0.85) if wide else np.exp(rng.normal(0.05, 0.14))
        narrower = rng.random() < (0.6 if wide else 0.12)
        shown_aspect = aspect * np.exp(rng.normal(0, 0.05)) * (0.75 if narrower else 1)
        mirror = rng.choice([1, -1], p=[0.6, 0.4])
        to_view = zoom * np.diag([mirror * width / shown_aspect, height])
        linear = to_view @ turn @ np.diag(np.array([aspect, 1]) / stored)
        pivot = stored / 2 + rng.random() * 0.6 * (self._eye(mask)[0] - stored / 2)
        target = np.array([width, height]) * rng.normal(0.5, 0.05, 2)
        move, size = np.column_stack([linear, target - linear @ pivot]), (width, height)
        border = cv2.BORDER_REPLICATE
        outside = cv2.warpAffine(np.ones_like(mask), move, size, flags=cv2.INTER_NEAREST) == 0
        picture = cv2.warpAffine(picture, move, size, borderMode=border)
        mask = cv2.warpAffine(mask, move, size, flags=cv2.INTER_NEAREST, borderMode=border)
        surround = self.vocabulary.role("object", self.vocabulary.roles.surround)
        if surround is None or rng.random() < (0.15 if wide else 0.6):
            return picture, np.where(outside, np.uint8(NO_OBJECT), mask)
        outside &= ~self.subjects[mask]
        picture = darken(picture, outside, rng)
        return picture, np.where(outside, np.uint8(surround), mask)
