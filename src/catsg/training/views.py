"""Augmented views of labelled pictures: sampling, framing, and instruments pasted onto other eyes."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from catsg.graph.scene_graphs import Source
from catsg.graph.vocabulary import NO_OBJECT, Vocabulary
from catsg.training.restyle import Picture, recolour_eye, relight, rerecord, without_eye

SHARE_WITHOUT_EYE = 0.025
SHARE_PASTED = 0.5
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
        is_donor = np.array([p.real and p.named for p in pictures])
        self.donors = np.argwhere(classes & vocabulary.is_instrument & is_donor[:, None])
        counts = np.bincount(self.donors[:, 1], minlength=objects)[self.donors[:, 1]]
        donor_odds = odds[self.donors[:, 0]] / counts.clip(min=40)
        self.donor_odds = donor_odds / max(donor_odds.sum(), 1e-12)

    def __getitem__(self, number: int) -> tuple[Picture, Picture, bool]:
        rng = np.random.default_rng([self.seed, number])
        source = self.pictures[rng.choice(len(self.pictures), p=self.odds)]
        if self.limbus and rng.random() < SHARE_WITHOUT_EYE:
            picture = rerecord(without_eye(self.size, source.picture, rng), rng)
            return picture, np.full(self.size, NO_OBJECT, np.uint8), True
        picture, mask = source.picture, source.mask
        centre, radius = self._eye(mask)
        if source.real:
            picture = recolour_eye(picture, mask, self.vocabulary, rng)
            if len(self.donors) and rng.random() < SHARE_PASTED:
                picture, mask = self._paste(picture, mask, centre, radius, rng)
        picture, mask = self._frame(picture, mask, centre, source.aspect, rng)
        if source.real and rng.random() < 0.85:
            picture = relight(picture, *self._eye(mask), rng)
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
        centre: tuple[float, float],
        radius: float,
        rng: Generator,
    ) -> tuple[Picture, Picture]:
        """Lay another frame's instrument at the same place relative to the eye, turned about it."""
        index, instrument = self.donors[rng.choice(len(self.donors), p=self.donor_odds)]
        donor = self.pictures[index]
        donor_centre, donor_radius = self._eye(donor.mask)
        scale = np.clip(radius / donor_radius, 0.7, 1.4) * rng.uniform(0.9, 1.15)
        move = cv2.getRotationMatrix2D(donor_centre, rng.normal(0, 35), scale)
        move[:, 2] += np.subtract(centre, donor_centre) + rng.normal(0, 0.12 * radius, 2)
        size = mask.shape[::-1]
        # Repeated borders let a shaft go on to the picture's edge.
        border = cv2.BORDER_REPLICATE
        cut = (donor.mask == instrument).astype(np.float32)
        share = cv2.warpAffine(cut, move, size, borderMode=border)
        if (mask == instrument).any() or not 0 < (share > 0.5).mean() < 0.3:
            return picture, mask
        light = (np.array(cv2.mean(picture)[:3]) + 1) / (np.array(cv2.mean(donor.picture)[:3]) + 1)
        moved = cv2.warpAffine(donor.picture, move, size, borderMode=border)
        soft = cv2.blur(share, (3, 3))
        picture = cv2.blendLinear(cv2.transform(moved, np.diag(light)), picture, soft, 1 - soft)
        return picture, np.where(share > 0.5, np.uint8(instrument), mask)

    def _frame(
        self,
        picture: Picture,
        mask: Picture,
        centre: tuple[float, float],
        aspect: float,
        rng: Generator,
    ) -> tuple[Picture, Picture]:
        """Mirror, turn, zoom, stretch and pan. What lies outside the source is dark and unlabelled."""
        height, width = self.size
        stored = np.array(mask.shape[::-1])
        angle = rng.normal(0, 0.17) + rng.choice([0, np.pi, rng.uniform(0, 7)], p=[0.65, 0.25, 0.1])
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        zoom = np.exp(rng.normal(0.05, 0.14)) if rng.random() < 0.8 else rng.uniform(0.55, 0.9)
        shown_aspect = aspect * np.exp(rng.normal(0, 0.05)) * rng.choice([1, 0.75], p=[0.8, 0.2])
        mirror = rng.choice([1, -1], p=[0.6, 0.4])
        to_view = zoom * np.diag([mirror * width / shown_aspect, height])
        linear = to_view @ turn @ np.diag(np.array([aspect, 1]) / stored)
        pivot = stored / 2 + rng.random() * 0.6 * (centre - stored / 2)
        target = np.array([width, height]) * rng.normal(0.5, 0.05, 2)
        move = np.column_stack([linear, target - linear @ pivot])
        border = cv2.BORDER_CONSTANT if rng.random() < 0.5 else cv2.BORDER_REPLICATE
        picture = cv2.warpAffine(picture, move, (width, height), borderMode=border)
        mask = cv2.warpAffine(
            mask, move, (width, height), flags=cv2.INTER_NEAREST, borderValue=NO_OBJECT
        )
        return picture, mask
