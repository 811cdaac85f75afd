import csv
from functools import partial

import numpy as np
import pytest
import soundfile


@pytest.fixture(autouse=True)
def _empty_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def experiment(sbhmm, manifest):
    """Later options replace these."""
    return partial(sbhmm, "train", "data=manifest", f"data.path={manifest}", "out_dir=out")


@pytest.fixture(scope="session")
def noises(tmp_path_factory):
    """Two recordings, with names that a spreadsheet or matplotlib might take for formulas."""
    folder, hiss = tmp_path_factory.mktemp("noises"), np.random.default_rng(0).normal(0, 0.1, 8000)
    soundfile.write(folder / "=1+1.wav", hiss, 16000)
    soundfile.write(folder / "_$hum^$.wav", np.convolve(hiss, np.ones(20) / 20), 8000)
    return folder


@pytest.fixture(scope="session")
def read_csv():
    def read(path):
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return read
