"""The names that a data set or a model uses, and the roles that some of them play."""

import difflib
import unicodedata
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from catsg.errors import CatsgError

Kind = Literal["object", "predicate", "step", "technique"]

CLOSE_TO = 0
"""Id of the one geometric predicate, in every vocabulary."""
NO_OBJECT = 255
"""Mask value of a pixel that is unlabelled or shows nothing of the vocabulary."""


def plain(name: str) -> str:
    """A name without the case, spacing and punctuation in which people's spellings differ."""
    letters = unicodedata.normalize("NFKC", name).casefold()
    # Marks are kept, because they are the vowels of Indic scripts and Thai.
    return "".join(letter for letter in letters if unicodedata.category(letter)[0] in "LNM")


class Roles(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Which names mean something to the code. A feature whose role is missing is absent."""

    idle_step: str | None = None
    technique_step: str | None = None
    unusual_steps: tuple[str, ...] = ()
    pupil: str | None = None
    limbus: tuple[str, ...] = ()
    """The objects that together fill the disc inside the limbus."""
    surround: str | None = None
    """What lies around the eye, out to the dark beyond the microscope's light."""
    subjects: tuple[str, ...] = ()
    """Anatomy that may be the subject of a relation, as every instrument may."""
    marks: tuple[str, ...] = ()
    """Instruments whose mask is a trace left on the eye, and no sign that they are in use."""
    visible_predicates: tuple[str, ...] = ()
    """Predicates that geometry alone can show."""


class Vocabulary(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    """Object ids count through `anatomy` and then `instruments`. Predicate 0 is always Close to."""

    instruments: tuple[str, ...]
    anatomy: tuple[str, ...]
    predicates: tuple[str, ...]
    steps: tuple[str, ...]
    techniques: tuple[str, ...] = ()
    roles: Roles = Roles()
    aliases: dict[str, str] = {}
    """Other spelling to name."""
    long_names: dict[str, str] = {}
    """Name to what people are shown."""
    allowed_pairs: tuple[tuple[str, str], ...] = ()
    """Subject and object of semantic relations. If empty, any subject may act on any object."""

    def __post_init__(self) -> None:
        semantic = tuple(name for name in self.predicates if plain(name) != "closeto")
        msgspec.structs.force_setattr(self, "predicates", ("Close to", *semantic))
        if len(self.objects) >= NO_OBJECT:
            raise CatsgError(f"a vocabulary may have at most {NO_OBJECT - 1} objects")
        for kind, names in self._names.items():
            spellings = [plain(name) for name in names]
            for name, spelling in zip(names, spellings, strict=True):
                if spellings.count(spelling) > 1:
                    raise CatsgError(f"the vocabulary lists the {kind} {name!r} twice")
        roles = self.roles
        self.ids("step", (roles.idle_step, roles.technique_step, *roles.unusual_steps))
        self.ids(
            "object", (roles.pupil, roles.surround, *roles.limbus, *roles.subjects, *roles.marks)
        )
        self.ids("predicate", roles.visible_predicates)

    @cached_property
    def objects(self) -> tuple[str, ...]:
        return (*self.anatomy, *self.instruments)

    @cached_property
    def _names(self) -> dict[Kind, tuple[str, ...]]:
        return {
            "object": self.objects,
            "predicate": self.predicates,
            "step": self.steps,
            "technique": self.techniques,
        }

    @cached_property
    def _ids(self) -> dict[Kind, dict[str, int]]:
        others = self.aliases | {long: name for name, long in self.long_names.items()}
        tables = {}
        for kind, names in self._names.items():
            own = {plain(name): index for index, name in enumerate(names)}
            aliases = {plain(a): own[plain(n)] for a, n in others.items() if plain(n) in own}
            tables[kind] = aliases | own
        return tables

    def names(self, kind: Kind) -> tuple[str, ...]:
        return self._names[kind]

    def find(self, kind: Kind, name: str) -> int | None:
        """The id of a name in any accepted spelling, or None."""
        return self._ids[kind].get(plain(name))

    def id(self, kind: Kind, name: str) -> int:
        """The id of a name in any accepted spelling. An unknown one is refused with the nearest."""
        found = self.find(kind, name)
        if found is not None:
            return found
        known = self._ids[kind]
        nearest = difflib.get_close_matches(plain(name), known, n=1, cutoff=0)
        hint = f"; the nearest known is {self.names(kind)[known[nearest[0]]]!r}" if nearest else ""
        raise CatsgError(f"unknown {kind} {name!r}{hint}")

    def ids(self, kind: Kind, names: tuple[str | None, ...] | list[str]) -> list[int]:
        """Ids of several names. None, which is a role that nothing plays, is passed over."""
        return [self.id(kind, name) for name in names if name is not None]

    def role(self, kind: Kind, name: str | None) -> int | None:
        """The id behind one of `roles`, if anything plays it."""
        return None if name is None else self.id(kind, name)

    def long_name(self, name: str) -> str:
        return self.long_names.get(name, name)

    @cached_property
    def is_instrument(self) -> NDArray[np.bool_]:
        """(objects,)"""
        return np.arange(len(self.objects)) >= len(self.anatomy)

    @cached_property
    def pair_allowed(self) -> NDArray[np.bool_]:
        """(subject, object): where a semantic relation may stand."""
        allowed = np.zeros((len(self.objects),) * 2, bool)
        for subject, target in self.allowed_pairs:
            allowed[self.id("object", subject), self.id("object", target)] = True
        if not self.allowed_pairs:
            allowed[self.is_instrument] = True
            allowed[self.ids("object", self.roles.subjects)] = True
        np.fill_diagonal(allowed, False)
        return allowed

    def require_same(self, data: "Vocabulary") -> None:
        """Refuse data whose ids would mean something else to a model with this vocabulary."""
        for kind, ours in self._names.items():
            theirs = data.names(kind)
            if ours == theirs:
                continue
            only = {"model": set(ours) - set(theirs), "data": set(theirs) - set(ours)}
            parts = [f"only the {who} has {sorted(names)}" for who, names in only.items() if names]
            raise CatsgError(
                f"the model and the data have different {kind}s: "
                + ("; ".join(parts) or "their order differs")
            )
