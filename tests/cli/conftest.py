from functools import partial

import pytest
import soundfile
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sbhmm.models import save_model
from tests.trained import calibrated, spoken


@pytest.fixture(autouse=True)
def _empty_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def train(sbhmm, manifest):
    """Later options replace these."""
    return partial(sbhmm, "train", "recipe=paper", "data=manifest", f"data.path={manifest}")


@pytest.fixture(scope="session")
def evaluate(sbhmm, paper_model):
    return partial(sbhmm, "evaluate", f"model_path={paper_model}", "out_dir=out")


@pytest.fixture(scope="session")
def files_under():
    return lambda folder: {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="session")
def board():
    """Everything that TensorBoard would show of the one run under a folder."""

    def read(folder):
        (run,) = {path.parent for path in folder.rglob("events.out.tfevents.*")}
        return EventAccumulator(str(run)).Reload()

    return read


@pytest.fixture(scope="session")
def take(tmp_path_factory):
    """A synthetic voice's take, as a file."""
    folder = tmp_path_factory.mktemp("takes")

    def write(speaker, word, number=20):
        soundfile.write(path := folder / f"{speaker} {word} ({number}).flac", spoken(speaker, word, number), 16000)
        return path

    return write


@pytest.fixture(scope="session")
def enrolled_model(sbhmm, take, tmp_path_factory):
    """A file of background voices, which xena has joined with "one" and "six". Copy it before changing it."""
    save_model(calibrated(), path := tmp_path_factory.mktemp("enrolled") / "model")
    for word in ("one", "six"):
        sbhmm("enroll", path, "xena", "--text", word, *(take("xena", word, number) for number in (10, 11, 12)))
    return path
