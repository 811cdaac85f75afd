import json
import os
import re

import pytest
import safetensors.torch
import torch
from torch.testing import assert_close

from sbhmm.errors import InputError
from sbhmm.evaluation import run_trials
from sbhmm.models import FORMAT_VERSION, load_model, save_model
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
def test_only_the_owner_can_read_it_even_in_place_of_a_public_file(path):
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o666)
    with pytest.raises(InputError, match="exists already"):
        save_model(trained("collective"), path)
    save_model(trained("collective"), path, overwrite=True)
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("kept", [0, 4, 8, 500, -1000, -1])
def test_a_truncated_file(path, kept):
    path.write_bytes(path.read_bytes()[:kept])
    refused(path, "not a whole sbhmm model")


def test_foreign_files(path):
    safetensors.torch.save_file({"weight": torch.ones(2)}, path)
    refused(path, "not an sbhmm model")
    torch.save({"weight": torch.ones(2)}, path)
    refused(path, "not a whole sbhmm model")
    refused(path.parent, "no such model file")


CHANGES = {
    "newer": (lambda header, _: header.update(format_version=FORMAT_VERSION + 1, description=0), "format version"),
    "a speaker less": (lambda header, _: header["description"]["speakers"].pop(), "damaged"),
    "a stream less": (lambda header, _: header["description"]["features"]["streams"].pop(), "not a whole"),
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
