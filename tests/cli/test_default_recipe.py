import json
from functools import partial
from pathlib import Path

import pytest
import soundfile

from sbhmm.models import load_model


@pytest.fixture
def train(sbhmm, manifest):
    return partial(sbhmm, "train", "data=manifest", f"data.path={manifest}", "model_path=model")


@pytest.fixture
def metrics(sbhmm):
    def evaluate(*options):
        sbhmm("evaluate", "model_path=model", "out_dir=out", *options)
        return json.loads(Path("out/metrics.json").read_text())

    return evaluate


@pytest.mark.parametrize(
    "options",
    [
        *("", "bands=full", "bands=sb_3", "bands=ssfcs_4", "bands=msbsa_2_4", "bands=msbsa_disjoint"),
        *("bands=edges bands.hz=[0,2000,8000]", "topology=4S2m", "features.kind=mfbo bands=sb_4"),
        *("scoring.merge=phoneme scoring.weighting=nonlinear", "scoring.normalisation=dbsw"),
    ],
)
def test_it_verifies_in_noise_with_any_bands(train, metrics, options):
    train(*options.split())
    assert load_model("model").description.origin.recipe == "robust"
    assert metrics("noise=pink", "snr=15")["eer_percent"] < 20


def test_it_identifies_in_noise_with_no_text_at_all(sbhmm, demo_rows, write_manifest, metrics):
    manifest = write_manifest(Path("untranscribed.csv"), [row | {"text": ""} for row in demo_rows])
    sbhmm("train", "task=identify", "data=manifest", f"data.path={manifest}", "model_path=model")
    assert metrics("noise=pink", "snr=15")["accuracy_percent"] > 90


def test_the_rate_follows_narrowband_takes(sbhmm, demo_rows, write_manifest):
    for row in demo_rows:
        soundfile.write(row["path"].name, soundfile.read(row["path"])[0][::2], 8000)
    manifest = write_manifest(Path("narrow.csv"), [row | {"path": row["path"].name} for row in demo_rows])
    train = partial(sbhmm, "train", "data=manifest", f"data.path={manifest}")
    train("model_path=model")
    assert load_model("model").description.features.rate == 8000
    assert "edge at 8000 Hz" in train("bands=edges", "bands.hz=[0,2000,8000]", status=2).err


def test_the_same_seed_gives_the_same_bytes(train):
    train("weights=network", "weights.utterances=40")
    train("weights=network", "weights.utterances=40", "model_path=again")
    assert Path("model").read_bytes() == Path("again").read_bytes()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("features.kind=lpcc", "recipe=paper"),
        ("training.collective=false bands=sb_4", "noise compensation"),
        ("training.covariance=full", "recipe=paper"),
        ("task=identify bands=search", "recipe=paper"),
        ("weights=band resume=absent.ckpt", "absent.ckpt: no such checkpoint"),
        ("weights=equal resume=absent.ckpt", "weights="),
    ],
)
def test_options_that_cant_go_together_are_named(train, options, cause):
    assert cause in train(*options.split(), status=2).err
