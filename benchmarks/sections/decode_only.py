"""The least that a command could do: import torch and decode one split. Arguments: a manifest and the split."""

import csv
import sys
from pathlib import Path

import soundfile
import torch

if __name__ == "__main__":
    manifest, split = Path(sys.argv[1]), sys.argv[2]
    with manifest.open(encoding="utf-8", newline="") as rows:
        for row in csv.DictReader(rows):
            if row["split"] == split:
                torch.from_numpy(soundfile.read(manifest.parent / row["path"], dtype="float32")[0])
