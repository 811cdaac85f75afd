import json
import os
import re
import subprocess
import sys

import pytest
import safetensors.torch
import torch
from torch.testing import assert_close

from sbhmm.errors import InputError
from sbhmm.evaluation import run_trials
from sbhmm.models import FORMAT_VERSION, load_model, save_model
from sbhmm.models.file import MAX_MODEL_BYTES
from tests.trained import KINDS, takes, trained


@pytest.fixture
def path(tmp_path):
    save_model(trained("collective"), tmp_path / "model")
    return tmp_path / "model"


def refused(path, words):
    with pytest.raises(InputError, match=rf"\A{re.escape(str(path))}: .*{words}.*\Z"):
        load_model(path)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_comes_back_whole(kind, tmp_path):
    model = trained(kind)
    save_model(model, tmp_path / "first")
    loaded = load_model(tmp_path / "first")
    assert loaded.description == model.description
    assert_close(loaded.state_dict(), model.state_dict(), atol=0, rtol=0)
    assert_close(*(run_trials(each, takes())[0].scores for each in (loaded, model)), atol=0, rtol=0, equal_nan=True)
    save_model(loaded, tmp_path / "second")
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="permissions are POSIX's")
def test_only_the_owner_can_read_a_new_model_and_it_is_not_replaced_unasked(path):
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(InputError, match="exists already"):
        save_model(trained("collective"), path)


@pytest.mark.parametrize("kept", [0, 4, 8, 20, 500, -1000, -1])
def test_a_truncated_file(path, kept):
    path.write_bytes(path.read_bytes()[:kept])
    refused(path, "cut short")


def test_foreign_files(path):
    safetensors.torch.save_file({"weight": torch.ones(2)}, path)
    refused(path, "not an sbhmm model")
    torch.save({"weight": torch.ones(2)}, path)
    refused(path, "another kind of file")
    refused(path.parent, "no such model file")


def test_a_file_past_the_limit_is_not_read(path):
    os.truncate(path, MAX_MODEL_BYTES + 1)
    refused(path, "limit")


def test_a_model_that_could_not_be_loaded_is_not_saved(path, monkeypatch):
    content, model = path.read_bytes(), load_model(path)
    monkeypatch.setattr("sbhmm.models.file.MAX_MODEL_BYTES", len(content) - 1)
    with pytest.raises(InputError, match=r"not saved: .*limit"):
        save_model(model, path, overwrite=True)
    model.bank.means.data[0] = torch.nan
    with pytest.raises(InputError, match=r"not saved: .*not finite"):
        save_model(model, path, overwrite=True)
    assert path.read_bytes() == content


REPLACER = """
import itertools, sys
from pathlib import Path
path, *models = map(Path, sys.argv[1:])
for count, content in enumerate(itertools.cycle([model.read_bytes() for model in models])):
    path.with_name("next").write_bytes(content)
    path.with_name("next").replace(path)
    if not count:
        print(flush=True)
"""


@pytest.mark.skipif(os.name != "posix", reason="Windows can't replace an open file")
def test_loading_while_another_process_replaces_the_file(path):
    models = {len(trained(kind).description.features.streams): trained(kind) for kind in ("collective", "band by band")}
    for streams, model in models.items():
        save_model(model, path.with_name(str(streams)))
    command = [sys.executable, "-c", REPLACER, path, *(path.with_name(str(streams)) for streams in models)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as replacer:
        try:
            replacer.stdout.readline()
            loaded = [load_model(path) for _ in range(100)]
        finally:
            replacer.kill()
    path.write_bytes(b"")
    for model in loaded:
        assert torch.equal(model.bank.means, models[len(model.description.features.streams)].bank.means)


def features(**settings):
    return lambda header, _: header["description"]["features"].update(settings)


def streams(count, coefficients):
    span = {"system": 1, "low_hz": 0, "high_hz": 4000, "exponent": 1, "training_exponent": 1}
    return [span | {"coefficients": [1] * coefficients}] * count


CHANGES = {
    "newer": (lambda header, _: header.update(format_version=FORMAT_VERSION + 1, description=0), "upgrade sbhmm"),
    "a huge frame": (features(frame_length=2**40), "samples in a frame"),
    "no hop": (features(hop_length=0), "samples in a hop"),
    "a huge rate": (features(rate=10**12), "features.rate"),
    "a huge margin": (features(speech_margin=10**12), "margin"),
    "huge deltas": (features(deltas=10**9), "features.deltas"),
    "many filters": (features(corners_hz=list(range(4000))), "filters"),
    "filters of no width": (features(corners_hz=[0] * 21), "corners"),
    "many streams": (features(streams=streams(2000, 1)), "streams"),
    "a huge stream": (features(streams=streams(1, 5000)), "coefficients in a stream"),
    "many coefficients": (features(streams=streams(100, 200)), "coefficients"),
    "huge predictors": (features(kind="lpcc", frame_length=8000, streams=streams(50, 200)), "shorter frames"),
    "a speaker less": (lambda header, _: header["description"]["voices"].pop(), "damaged"),
    "a stream less": (lambda header, _: header["description"]["features"]["streams"].pop(), "damaged"),
    "a bad setting": (lambda header, _: header["description"]["scoring"].update(cohort=0), "cohort"),
    "a tensor less": (lambda _, tensors: tensors.pop("phones.means"), "not a whole"),
    "NaN": (lambda _, tensors: tensors["bank.means"][0].fill_(torch.nan), "not finite"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_newer_or_damaged_file(path, name):
    (change, words), changed = CHANGES[name], path.with_name("changed")
    with safetensors.safe_open(path, "pt") as file:
        header, tensors = json.loads(file.metadata()["sbhmm"]), safetensors.torch.load(path.read_bytes())
    change(header, tensors)
    safetensors.torch.save_file(tensors, changed, {"sbhmm": json.dumps(header)})
    refused(changed, words)
