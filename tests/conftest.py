import csv
import io
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest
import soundfile

from sbhmm.cli.main import main
from sbhmm.data import demo_voices


@pytest.fixture(scope="session")
def corpora():
    """The folder of real speech and noise. Tests that need it are skipped where there is none."""
    folder = os.environ.get("SBHMM_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SBHMM_DATA names no folder of corpora")
    return Path(folder).resolve()


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def sbhmm():
    """Run the `sbhmm` command in this process, and check its exit status unless `status` is None."""

    def run(*arguments, status=0):
        actual = 0
        with (
            pytest.MonkeyPatch.context() as patch,
            redirect_stdout(io.StringIO()) as out,
            redirect_stderr(io.StringIO()) as err,
        ):
            patch.setattr(sys, "argv", ["sbhmm", *map(str, arguments)])
            # The command sets this, and the patch takes it away again.
            patch.setenv("HYDRA_FULL_ERROR", "0")
            try:
                main()
            except SystemExit as stop:
                actual = stop.code or 0
        assert status in (None, actual), err.getvalue()
        return Outcome(actual, out.getvalue(), err.getvalue())

    return run


@pytest.fixture(scope="session")
def demo_rows(tmp_path_factory):
    """Manifest rows for two words: ada, dev and finn enrol three takes; they and the stranger yuri test two."""
    folder = tmp_path_factory.mktemp("corpus") / "Zoë" / "take (1)"
    folder.mkdir(parents=True)
    rows = []
    for take in demo_voices():
        if take.speaker in ("ada", "dev", "finn", "yuri") and take.text in ("one", "six") and take.id[-1] in "01256":
            clip, path = take.source.read(), folder / f"{take.id}.wav"
            soundfile.write(path, clip.samples, clip.rate)
            rows.append({"id": take.id, "path": path, "speaker": take.speaker, "text": take.text, "split": take.split})
    return tuple(rows)


@pytest.fixture(scope="session")
def write_manifest():
    def write(path, rows):
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, ["id", "path", "speaker", "text", "split"])
            writer.writeheader()
            writer.writerows(rows)
        return path

    return write


@pytest.fixture(scope="session")
def manifest(demo_rows, write_manifest):
    """`demo_rows` with relative paths, in a folder whose name Hydra's own parser rejects."""
    folder = demo_rows[0]["path"].parent
    return write_manifest(folder / "manifest.csv", [row | {"path": row["path"].name} for row in demo_rows])


@pytest.fixture(scope="session")
def paper_model(sbhmm, manifest, tmp_path_factory):
    """The file that `recipe=paper` trains from `manifest`. Copy it before changing it."""
    path = tmp_path_factory.mktemp("trained") / "model.safetensors"
    sbhmm("train", "recipe=paper", "data=manifest", f"data.path={manifest}", f"model_path={path}")
    return path
