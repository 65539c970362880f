"""`catsg data prepare`: videos and their labels to DATA with pseudo-masks, as CAT-SG was built."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from shutil import rmtree

import msgspec

from catsg.errors import CatsgError, about
from catsg.files import write_whole
from catsg.formats.conversion import write_footage, write_listing
from catsg.formats.data_folder import PREPARED, check_name, json_files
from catsg.formats.dataset import Surgery, identity_of, open_dataset
from catsg.formats.footage import footage, stills_in
from catsg.formats.masks import mask_files
from catsg.formats.pairing import check_pairing
from catsg.formats.release import read_graphs, write_graphs
from catsg.formats.surgery import folders_in
from catsg.inference.analyzer import Analyzer
from catsg.inference.model_folder import Model
from catsg.json_files import read_json
from catsg.pipeline.given_labels import GivenLabels, LabelSources, find_labels
from catsg.pipeline.jobs import find_surgeries
from catsg.pipeline.pseudo_masks import Prepared, PseudoMasker
from catsg.terminal import say
from catsg.video.reading import Recording, open_recording


def _recordings(path: Path) -> dict[Path, str]:
    """Each video or folder of stills with its name. CaDIS's `Images` is named for its parent."""
    if (path / "Images").is_dir():
        return {path / "Images": path.resolve().name}
    try:
        found = [paths[0] for paths in find_surgeries([path], join=False)]
    except CatsgError:
        if not folders_in(path):
            raise
        return {
            inner: name
            for folder in folders_in(path)
            for inner, name in _recordings(folder).items()
        }
    places = {one: one.resolve().parent if one.name == "Images" else one.resolve() for one in found}
    return {one: place.name if one.is_dir() else one.stem for one, place in places.items()}


def _surgeries(
    named: Mapping[Path, str],
    labels: Mapping[str, LabelSources],
    human: Mapping[str, Surgery],
    output: Path,
) -> list[Surgery]:
    """The recordings, each with its split and its human masks."""
    surgeries: dict[str, Surgery] = {}
    for path, name in named.items():
        check_name(name, path)
        identity = identity_of(name)
        if name.casefold() in surgeries:
            raise CatsgError(f"{surgeries[name.casefold()].path} and {path} are both {name!r}")
        known = [
            *labels.get(identity, LabelSources()).surgeries,
            *filter(None, [human.get(identity)]),
        ]
        surgeries[name.casefold()] = Surgery(
            name=name,
            path=path,
            read=partial(read_graphs, output / f"{name}.json"),
            identity=next((s.identity for s in known if s.name == name), identity),
            split=next((s.split for s in known if s.split), None),
            fold=next((s.fold for s in known if s.fold is not None), None),
            video=None if path.is_dir() else path,
            stills=stills_in(path),
            masks=human[identity].masks if identity in human else {},
        )
    return list(surgeries.values())


def _report(name: str, entry: Prepared) -> None:
    say(
        f"{name}: {entry.records} records; the labels changed {entry.overruled} masks, "
        f"and {entry.without_mask} labelled instruments have none."
    )
    for sentence in entry.damage:
        say(f"{name}: {sentence}")
    if entry.human_masks:
        scores = ", ".join(
            f"{value:.1f} ({key})" for key, value in entry.miou_against_human.items()
        )
        caveat = " The segmenter was trained on this surgery." * entry.segmenter_trained_on_it
        say(
            f"{name}: pseudo-masks against {len(entry.human_masks)} human masks: "
            f"mIoU {scores}.{caveat}"
        )


def _pair(surgeries: list[Surgery], labels: dict[str, LabelSources]) -> list[Surgery]:
    """The videos that have labels."""
    names = {identity_of(surgery.name) for surgery in surgeries}
    if not names & labels.keys():
        raise CatsgError(
            f"no video has labels of its name: "
            f"the videos are {sorted(names)[:5]}, the labels {sorted(labels)[:5]}"
        )
    if unused := sorted(labels.keys() - names):
        say(f"Left out, because they have no video: {', '.join(unused)}")
    if bare := sorted(names - labels.keys()):
        say(f"Left out, because they have no labels: {', '.join(bare)}")
    return [surgery for surgery in surgeries if identity_of(surgery.name) in labels]


def prepare(
    videos: Sequence[Path],
    output: Path,
    labels: Sequence[Path] = (),
    cadis: Path | None = None,
    model: Path | None = None,
    source_fps: float | None = None,
) -> dict[str, Prepared]:
    """All input is checked first. A second run skips what is finished and unchanged."""
    network = Model(model)
    Analyzer(network)
    part, vocabulary = network.parts["segmenter"], network.vocabulary
    entries: dict[str, Prepared] = {}
    if (output / PREPARED).exists():
        entries = read_json(output / PREPARED, dict[str, Prepared], "a list of prepared surgeries")
    elif output.exists() and any(output.iterdir()):
        raise CatsgError(f"{output}: it holds other files; choose an empty folder")
    for path in (*videos, *labels, *([cadis] if cadis else [])):
        if path.resolve().is_relative_to(output.resolve()):
            raise CatsgError(f"{path}: an input cannot lie in the output folder")
    human: dict[str, Surgery] = {}
    if cadis:
        masked = open_dataset(cadis, source_fps)
        with about(cadis):
            vocabulary.require_same(masked.vocabulary)
        human = {surgery.identity: surgery for surgery in masked.surgeries if surgery.masks}
    named = {path: name for video in videos for path, name in _recordings(video).items()}
    only = next(iter(named.values())) if len(named) == 1 else None
    sources = find_labels(labels, vocabulary, source_fps, only)
    surgeries = _surgeries(named, sources, human, output)
    surgeries = _pair(surgeries, sources) if labels else surgeries

    jobs = []
    for surgery in surgeries:
        own = sources.get(identity_of(surgery.name), LabelSources())
        recording = open_recording([surgery.path], source_fps)
        if twin := human.get(identity_of(surgery.name)):
            check_pairing(replace(twin, video=surgery.video, stills=surgery.stills))
        settings = [recording.fingerprint, part.digest, source_fps, own.technique]
        entry = Prepared(
            inputs=_digest([*own.files, *mask_files(surgery.masks).values()], settings),
            segmenter=part.digest,
            pseudo_masks_from=part.source,
            segmenter_trained_on_it=surgery.identity in part.trained_on,
        )
        given = GivenLabels(own, recording, vocabulary)
        jobs.append((PseudoMasker(surgery, network, given, entry), recording))

    listed = {s.name: s for s in open_dataset(output).surgeries} if json_files(output) else {}
    _save(entries, output)
    for masker, recording in jobs:
        name, earlier = masker.surgery.name, entries.get(masker.surgery.name)
        if name not in listed or earlier is None or earlier.inputs != masker.entry.inputs:
            _build(masker, recording, output)
            entries[name] = masker.entry
            _save(entries, output)
        listed[name] = _still_listed(masker.surgery, listed.get(name))
        write_listing(list(listed.values()), output)
        _report(name, entries[name])
    return {surgery.name: entries[surgery.name] for surgery in surgeries}


def _still_listed(surgery: Surgery, before: Surgery | None) -> Surgery:
    """What the user has written into the output's lists stays, where the labels say nothing."""
    if before is None:
        return surgery
    return replace(
        surgery,
        split=surgery.split or before.split,
        fold=before.fold if surgery.fold is None else surgery.fold,
        identity=before.identity
        if surgery.identity == identity_of(surgery.name)
        else surgery.identity,
    )


def _digest(files: Sequence[Path], settings: Sequence[object]) -> str:
    digest = hashlib.sha256(repr(settings).encode())
    for path in files:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:32]


def _build(masker: PseudoMasker, recording: Recording, output: Path) -> None:
    """Masks without their graph file would pass for human ones, so they come into view last."""
    name = masker.surgery.name
    masks, draft = output / "masks" / name, output / "masks" / f".draft-{name}"
    rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    graphs = masker.run(recording, draft)
    for stale in (masks, output / "videos" / name):
        rmtree(stale, ignore_errors=True)
    if video := footage(output / "videos", name)["video"]:
        video.unlink()
    write_footage(masker.surgery, output)
    write_graphs(graphs, output / f"{name}.json")
    draft.rename(masks)


def _save(entries: dict[str, Prepared], output: Path) -> None:
    write_whole(output / PREPARED, msgspec.json.format(msgspec.json.encode(entries)) + b"\n")
