from dataclasses import replace

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.testing import assert_close

from sbhmm.cli.recipes import load_recipe
from sbhmm.errors import InputError
from sbhmm.features import extract
from sbhmm.models import load_model, save_model
from sbhmm.scoring import Scorer
from sbhmm.training import Monitor, learned_weights, rehearsals, train
from tests.trained import robust, takes

QUICK = "weights.utterances=90", "training.seed_kmeans=2"


def recipe(*options):
    return load_recipe("recipe=robust", *QUICK, *options)


@pytest.fixture
def rehearsed(monkeypatch):
    """The rehearsals of the next training, and the examples that each fold's model was trained on."""
    trials, examples, train_banks = [], {}, rehearsals.train_banks

    def recording(description, kept, *others):
        model = train_banks(description, kept, *others)
        examples[model] = kept
        return model

    def listing(*arguments):
        trials.extend(rehearsals.rehearsals(*arguments))
        return trials

    monkeypatch.setattr(rehearsals, "train_banks", recording)
    monkeypatch.setattr(learned_weights, "rehearsals", listing)
    return trials, examples


@pytest.mark.parametrize(
    "options", ["weights=band", "weights=state", "weights=speaker", "weights=network", "weights=network task=identify"]
)
def test_each_kind_lowers_the_loss_and_survives_the_model_file(options, rehearsed, tmp_path):
    chosen = recipe(*options.split(), *["training.mixtures=8"] * ("identify" in options))
    model = train(takes(), chosen)

    def loss():
        module = learned_weights.Discrimination(model.weights, rehearsed[0], chosen, (), "")
        return sum(float(module.loss(*each.scores(differentiable=False)).detach()) for each in module.lessons)

    save_model(model, tmp_path / "model")
    speech = extract(model.front_end, [takes()[-1].source.read()])
    scores = Scorer(model, "one")(speech)
    assert Scorer(load_model(tmp_path / "model"), "one")(speech).equal(scores)
    assert all(parameter.abs().max() > 0 for parameter in model.weights.parameters())

    learned = loss()
    for parameter in model.weights.parameters():
        parameter.data.zero_()
    assert learned < loss()
    equal = Scorer(model, "one", replace(model.description.scoring, weighting="equal"))(speech)
    assert_close(Scorer(model, "one")(speech), equal)
    assert not torch.allclose(scores, equal)


def test_rehearsals_hold_takes_and_speakers_out_of_the_seeds_and_the_cohort(rehearsed, monkeypatch):
    heard, in_noise = {}, rehearsals._in_noise

    def recording(model, data, chosen, rng):
        heard.setdefault(model, set()).update(chosen)
        return in_noise(model, data, chosen, rng)

    monkeypatch.setattr(rehearsals, "_in_noise", recording)
    train([take if take.split != "test" else replace(take, source=None) for take in takes()], recipe("weights=band"))
    trials, examples = rehearsed
    assert len(examples) == 3
    for model, kept in examples.items():
        assert heard[model].isdisjoint(kept.takes.tolist())
        speakers = {speaker for each in trials if each.model is model for speaker in each.spoken_by.tolist()}
        strangers = speakers - set(kept.speakers.tolist())
        assert strangers
        assert not model.bank.enrolled[list(strangers)].any()


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path):
    whole, halfway = Monitor.beside(tmp_path / "whole"), Monitor.beside(tmp_path / "{epoch} half")
    unbroken = train(takes(), recipe("weights=network", "weights.epochs=2"), whole)
    train(takes(), recipe("weights=network", "weights.epochs=1"), halfway)
    resuming = Monitor(resume=halfway.checkpoint)
    resumed = train(takes(), recipe("weights=network", "weights.epochs=2"), resuming)
    assert_close(resumed.state_dict(), unbroken.state_dict(), atol=0, rtol=0)
    assert not any("bank" in name for name in torch.load(halfway.checkpoint, weights_only=True)["state_dict"])

    with pytest.raises(InputError, match="other data or options"):
        train(takes(), recipe("weights=band"), resuming)
    halfway.checkpoint.write_bytes(halfway.checkpoint.read_bytes()[:100])
    with pytest.raises(InputError, match="not a whole checkpoint"):
        train(takes(), recipe("weights=network"), resuming)

    board = EventAccumulator(whole.logger.log_dir).Reload()
    assert len(board.Scalars("weights/validation_eer_percent")) == 3
    assert {"weights/loss", "weights/band 0-8000 Hz"} <= set(board.Tags()["scalars"])
    assert "weights/det" in board.Tags()["images"]
    assert "weights/output" in board.Tags()["histograms"]


def test_too_few_takes_to_hold_out_are_refused():
    with pytest.raises(InputError, match="weights=equal"):
        train([take for take in takes() if take.speaker == "ada"], recipe("weights=band"))


def test_a_model_without_learned_weights_says_so():
    with pytest.raises(InputError, match="needs learned weights"):
        Scorer(robust("weights=equal"), "one", replace(robust().description.scoring, weighting="learned"))
