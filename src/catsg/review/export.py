"""What people have approved, as a data set in the release's format."""

from pathlib import Path

from catsg.formats.conversion import convert
from catsg.formats.edits import read_edits
from catsg.formats.result import require_results
from catsg.formats.result_labels import open_results
from catsg.terminal import say


def export_approved(results: Path, output: Path, footage: bool = False) -> None:
    dataset = open_results(results, require_results(results), "confirmed")
    for surgery in dataset.surgeries:
        if read_edits(surgery.path).status != "approved":
            say(f"{surgery.name}: edited since its approval; it is exported as it was approved.")
    convert(dataset, output, "json", with_footage=footage)
    masks = sum(len(surgery.masks) for surgery in dataset.surgeries)
    say(f"Wrote {output}: approved surgeries, {len(dataset.surgeries)}; confirmed masks, {masks}.")
    if masks and not footage:
        say("To train a segmenter on it, it needs the videos too: add --footage.")
