"""`vocabulary.json`: the names of a data set that does not use CAT-SG's."""

from pathlib import Path
from typing import Any, get_args

import msgspec

from catsg.errors import CatsgError, about
from catsg.files import write_whole
from catsg.graph.cataract import CATSG
from catsg.graph.vocabulary import Kind, Vocabulary, plain
from catsg.json_files import read_json

VOCABULARY = "vocabulary.json"
LONGEST_LIST = 254


def read_vocabulary(path: Path) -> Vocabulary:
    fields = read_json(path, dict[str, Any], "a vocabulary")
    with about(path):
        for key, value in fields.items():
            if key not in Vocabulary.__struct_fields__:
                known = ", ".join(Vocabulary.__struct_fields__)
                raise CatsgError(f"unknown key {key!r}; a vocabulary has {known}")
            if key != "allowed_pairs" and isinstance(value, list) and len(value) > LONGEST_LIST:
                raise CatsgError(f"{key} has more than the limit of {LONGEST_LIST} names")
        try:
            vocabulary = msgspec.convert(fields, Vocabulary)
        except msgspec.ValidationError as error:
            raise CatsgError(f"not a vocabulary ({error})") from error
        names = (
            *vocabulary.objects,
            *vocabulary.predicates,
            *vocabulary.steps,
            *vocabulary.techniques,
        )
        known_names = set(map(plain, names))
        if "" in known_names:
            raise CatsgError("every name needs a letter or a digit")
        for alias, name in vocabulary.aliases.items():
            if plain(name) not in known_names:
                raise CatsgError(f"the alias {alias!r} stands for {name!r}, which no list has")
        vocabulary.ids("object", [name for pair in vocabulary.allowed_pairs for name in pair])
    return vocabulary


def vocabulary_of(folder: Path) -> Vocabulary:
    """The folder's own vocabulary, or else CAT-SG's."""
    return read_vocabulary(folder / VOCABULARY) if (folder / VOCABULARY).exists() else CATSG


def differing_kind(one: Vocabulary, other: Vocabulary) -> Kind | None:
    """The first kind of name whose ids mean different things in the two."""
    return next((kind for kind in get_args(Kind) if one.names(kind) != other.names(kind)), None)


def write_vocabulary(vocabulary: Vocabulary, folder: Path) -> None:
    """Make `vocabulary_of(folder)` give this vocabulary. CAT-SG's needs no file."""
    path = folder / VOCABULARY
    if path.exists():
        # Replacing it would change what the other files in the folder mean.
        if differing_kind(read_vocabulary(path), vocabulary):
            raise CatsgError(f"{path}: the folder holds data in another vocabulary; choose another")
    elif vocabulary != CATSG:
        write_whole(path, msgspec.json.format(msgspec.json.encode(vocabulary)) + b"\n")
