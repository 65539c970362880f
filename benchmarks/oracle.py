"""ORacle on SmolVLM-256M beside tiny CatSGG and CatSGG+: Table 3's code, on simulated surgeries.

Downloads 0.5 GB and takes about 12 minutes of one core. Give a folder to make it resumable.
"""

import argparse
import json
import tempfile
from pathlib import Path

from catsg.baselines import table3
from catsg.baselines.lora import Lora
from catsg.baselines.oracle import OracleSettings
from catsg.baselines.reproduction import Request
from catsg.formats.dataset import open_dataset
from catsg.simulator.dataset import simulate

SMOLVLM = OracleSettings(
    "HuggingFaceTB/SmolVLM-256M-Instruct",
    Lora(rank=16, alpha=32, dropout=0.05),
    rate=1e-3,
    batch_size=1,
    steps=36,
    checks=1,
    validation_frames=2,
)
SCALE = table3.Scale(
    tiny=True,
    segmenter_steps=600,
    relation_steps=200,
    temporal_steps=8,
    oracle=SMOLVLM,
    sample=12,
)
ROWS = ["oracle-sv", "oracle-svt", "catsgg", "catsgg+", "segmenter"]


def main(folder, rows):
    data = folder / "simulated"
    if not (data / "splits.json").is_file():
        simulate(data, 20, duration_s=12, size=(144, 256), split=True)
    request = Request(open_dataset(data), folder)
    for row in table3.table(request, SCALE).rows:
        if row.key in rows:
            figures = request.remembered(lambda row=row: row.run(0), row.key, row.settings)
            rounded = {name: value and round(value, 1) for name, value in figures.items()}
            print(row.name, json.dumps(rounded), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.folder or Path(scratch), arguments.rows)
