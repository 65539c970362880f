"""Where the real data sets are: the folder that CATSG_DATA names."""

import os
from pathlib import Path

DATA = Path(os.environ.get("CATSG_DATA", Path(__file__).parents[2] / "shared" / "data"))
