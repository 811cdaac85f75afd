"""Two processes give the model and the scores of one."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from safetensors.torch import load_file
from torch.testing import assert_close

from sbhmm.models import load_model, save_model
from tests.trained import background_takes, calibrated

ROOT = Path(__file__).parents[2]
TWO = "device=cpu", "devices=2"


def started(script, *options, cwd, **variables):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"} | variables
    command = [sys.executable, ROOT / script, *map(str, options)]
    return subprocess.Popen(
        command, cwd=cwd, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def finished(process, status=0):
    out, err = process.communicate(timeout=400)
    assert process.returncode == status, err
    return out, err


def assert_same_scores(folder, expected_folder):
    actual, expected = (np.loadtxt(each / "scores.txt", str) for each in (folder, expected_folder))
    np.testing.assert_array_equal(actual[:, :2], expected[:, :2])
    np.testing.assert_allclose(actual[:, 2].astype(float), expected[:, 2].astype(float), rtol=1e-4, atol=1e-4)


def test_two_processes_train_the_default_recipe_as_one_does(tmp_path, write_manifest):
    rows = []
    for take in background_takes():
        soundfile.write(path := tmp_path / f"{take.id}.wav", take.source.read().samples, 16_000, "FLOAT")
        rows.append({"id": take.id, "path": path, "speaker": take.speaker, "text": take.text, "split": take.split})
    options = "data=manifest", f"data.path={write_manifest(tmp_path / 'corpus.csv', rows)}", "model_path=two"
    out, err = finished(started("train.py", *options, *TWO, cwd=tmp_path))
    assert (out.count("Trained"), err) == (1, "")
    save_model(calibrated(), tmp_path / "one")
    assert_close(load_file(tmp_path / "two"), load_file(tmp_path / "one"), rtol=1e-3, atol=1e-3)
    two, one = load_model(tmp_path / "two").description, calibrated().description
    assert two.voices == one.voices
    assert_close(two.calibration.thresholds, one.calibration.thresholds, rtol=0, atol=0.02)


def test_a_sweep_learns_weights_and_searches_bands_as_one_process_does(tmp_path, sbhmm, manifest):
    options = "-m", "data=manifest", f"data.path={manifest}", "recipe=paper", "task=identify", "bands=search"
    options += "bands.hz=[0,2000,8000]", "training.folds=2", "scoring.weighting=equal,learned", "weights.utterances=40"
    finished(started("train.py", *options, "model_path=two", *TWO, cwd=tmp_path))
    sbhmm("train", *options, f"model_path={tmp_path}/one", f"hydra.sweep.dir={tmp_path}/sweep")
    for job in range(2):
        assert_close(load_file(tmp_path / f"two-{job}"), load_file(tmp_path / f"one-{job}"), rtol=1e-3, atol=1e-3)
    assert load_file(tmp_path / "two-1")["weights.output"].any()


@pytest.fixture
def awkward_corpus(tmp_path, demo_rows, write_manifest):
    """An odd number of tests, with two that are silent and one that training heard."""
    soundfile.write(silence := tmp_path / "silence.wav", np.zeros(8000), 16_000)
    test, take = (next(row for row in demo_rows if row["split"] == split) for split in ("test", "enroll"))
    more = [
        test | {"id": name, "path": path} for name, path in zip("abc", (silence, silence, take["path"]), strict=True)
    ]
    return "data=manifest", f"data.path={write_manifest(tmp_path / 'corpus.csv', [*demo_rows, *more])}"


def test_two_slurm_tasks_on_two_machines_score_each_utterance_once(tmp_path, sbhmm, paper_model, awkward_corpus):
    options = f"model_path={paper_model}", *awkward_corpus, "noise=pink", "device=cpu"
    sbhmm("evaluate", *options, f"out_dir={tmp_path}/one")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = str(spare.getsockname()[1])
    job = {"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "1", "SLURM_NNODES": "2", "SLURM_JOB_NAME": "evaluate"}
    job |= {"SLURM_LOCALID": "0", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    tasks = [
        started(
            "evaluate.py",
            *options,
            "num_nodes=2",
            "out_dir=two",
            cwd=tmp_path,
            SLURM_PROCID=rank,
            SLURM_NODEID=rank,
            **job,
        )
        for rank in "01"
    ]
    assert ["Results are in" in finished(task)[0] for task in tasks] == [True, False]
    assert_same_scores(tmp_path / "two", tmp_path / "one")
    two, one = (json.loads((tmp_path / each / "metrics.json").read_text(encoding="utf-8")) for each in ("two", "one"))
    assert (list(two["unscorable"]), list(two["duplicates"])) == (["a", "b"], ["c"])
    assert all(two[name] == one[name] for name in ("unscorable", "duplicates", "target_trials", "nontarget_trials"))


def test_damaged_files_in_each_share_are_named_once_and_nothing_is_written(tmp_path, paper_model, awkward_corpus):
    (tmp_path / "silence.wav").write_text("not audio")
    process = started("evaluate.py", f"model_path={paper_model}", *awkward_corpus, *TWO, "out_dir=out", cwd=tmp_path)
    (line,) = finished(process, status=2)[1].splitlines()
    assert line.startswith(f"error: {tmp_path / 'silence.wav'}: ")
    assert not (tmp_path / "out").exists()


def test_a_fault_that_only_one_process_meets_is_reported_in_one_line(tmp_path, manifest):
    (tmp_path / "model-tensorboard").touch()
    options = "recipe=paper", "data=manifest", f"data.path={manifest}", "model_path=model.safetensors"
    (line,) = finished(started("train.py", *options, *TWO, cwd=tmp_path), status=2)[1].splitlines()
    assert "model-tensorboard" in line


def test_more_devices_than_slurm_has_tasks_are_refused(sbhmm, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "1")
    assert "the launcher started 1 process" in sbhmm("train", *TWO, status=2).err
