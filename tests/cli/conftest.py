from functools import partial

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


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
