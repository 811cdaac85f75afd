"""Model files of every format version still open whole, and give the scores that they gave when saved.

Never remake one. For a new version, add its files with `python -m tests.models.test_stored`.
"""

import json
from pathlib import Path

import pytest
import safetensors.torch
import soundfile
import torch

from sbhmm import Recogniser
from sbhmm.audio import as_clip
from sbhmm.cli.recipes import load_recipe
from sbhmm.features import extract
from sbhmm.models import FORMAT_VERSION, load_model, save_model
from sbhmm.scoring import Scorer
from sbhmm.training import train
from tests.trained import EQUIPPED, background_takes, spoken, three_takes

STORED = Path(__file__).with_name("stored")
SMALL = "features.filters=16 features.order=8 features.rate=8000"
RECIPES = {
    "default": f"{SMALL} training.frames_per_state=8 weights=network weights.epochs=1",
    "paper": f"recipe=paper {EQUIPPED} bands=sb_2 training.mixtures=1 features.kind=mfbo training.covariance=full",
    "identifier": "recipe=paper task=identify features.lp_band_order=6 training.mixtures=1",
}
TAKES = [STORED / "ada.flac", STORED / "xena.flac"]


def scores(model):
    speech = extract(model.front_end, list(map(as_clip, TAKES)))
    found = Scorer(model, "one")(speech).flatten().tolist()
    for phrase in ("one", "five") if model.description.calibration else ():
        for decision in Recogniser(model).verify("xena", TAKES, phrase):
            found += [decision.llr, decision.threshold]
    return found


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", RECIPES)
def test_a_stored_model_opens_whole_and_scores_as_it_did(name, version):
    path = STORED / f"{name}-{version}.safetensors"
    model, expected = load_model(path), json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    assert scores(model) == pytest.approx(expected, abs=5e-3, rel=1e-3)
    assert all(torch.equal(model.state_dict()[key], each) for key, each in safetensors.torch.load_file(path).items())


if __name__ == "__main__":
    for take in (take for take in TAKES if not take.exists()):
        soundfile.write(take, spoken(take.stem, "one", 20), 16000)
    rows = background_takes("enroll")
    for name, options in RECIPES.items():
        recogniser = Recogniser(train(rows, load_recipe(*options.split())))
        for word in ("one", "five") if name == "default" else ():
            recogniser.enroll("xena", three_takes("xena", word), word, rate=16000)
        save_model(recogniser.model, path := STORED / f"{name}-{FORMAT_VERSION}.safetensors")
        path.with_suffix(".json").write_text(json.dumps(scores(recogniser.model)) + "\n", encoding="utf-8")
