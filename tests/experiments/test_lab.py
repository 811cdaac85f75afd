from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from sbhmm.audio import Clip
from sbhmm.cli.recipes import load_recipe
from sbhmm.data import AudioFile, read_manifest
from sbhmm.evaluation import LOWEST_SCORE, run_trials
from sbhmm.experiments import EXPERIMENTS, Interference, Lab, Setup, enrolment
from sbhmm.experiments.identification import SPANS
from sbhmm.experiments.lab import recombined
from sbhmm.experiments.noises import POWER, spectrum
from sbhmm.experiments.strings import Joined, choose_strings, joined_takes
from sbhmm.experiments.systems import baselines, finalists, scored, single_system
from sbhmm.training import train

BAND_BY_BAND = ("training.collective=false", "training.baum_welch=0")
RAW = "scoring.normalisation=raw"


@pytest.fixture(scope="module")
def utterances(manifest):
    """With a test row that repeats a training take, and one that is silent."""
    rows = read_manifest(manifest)
    copy = replace(next(each for each in rows if each.split == "enroll"), id="copy", split="test")
    silent = replace(copy, id="silent", source=Joined("silence", [Clip(np.zeros(4000, np.float32), 16000)]))
    return [*rows, copy, silent]


@pytest.fixture(scope="module")
def setup():
    verify, identify = load_recipe("recipe=paper"), load_recipe("recipe=paper", "task=identify")
    return Setup(verify, identify, burst_snrs_db=[0, 10])


@pytest.fixture(scope="module")
def lab(setup, utterances):
    return Lab(setup, utterances)


def assert_as_evaluated(trials, utterances, *options):
    (expected,) = run_trials(train(utterances, load_recipe("recipe=paper", *options)), utterances)
    np.testing.assert_allclose(trials.scores, expected.scores, rtol=1e-4, atol=1e-4)
    assert np.isnan(trials.scores[-2]).all()
    assert trials.scores[-1] == pytest.approx(LOWEST_SCORE)


@pytest.mark.parametrize(
    ("system", "options"),
    [
        (lambda recipe: finalists(recipe)["MSBSA"], ["scoring.normalisation=dbsw"]),
        (lambda recipe: finalists(recipe)["FB+UCN"], ["bands=full", *BAND_BY_BAND]),
        (
            lambda recipe: baselines(recipe, "mfbo")["SB+SNRW"],
            [
                "bands=sb_4",
                "features.kind=mfbo",
                "training.covariance=full",
                "scoring.weighting=snr",
                RAW,
                *BAND_BY_BAND,
            ],
        ),
        (
            lambda recipe: scored(single_system(recipe, 4), merge="phoneme", weighting="linear"),
            ["bands=sb_4", "scoring.merge=phoneme", "scoring.weighting=linear", RAW, *BAND_BY_BAND],
        ),
    ],
    ids=["MSBSA", "FB+UCN", "SB+SNRW", "phonemes"],
)
def test_scores_are_those_of_training_and_evaluation(lab, utterances, system, options):
    assert_as_evaluated(lab.trials(system(lab.setup.verify)), utterances, *options)
    assert (list(lab.listening.duplicates), list(lab.unscorable)) == (["copy"], ["silent"])


def test_recombined_bands_score_as_a_system_that_never_merges(lab, utterances):
    bands = lab.by_band(single_system(lab.setup.verify, 3))
    assert_as_evaluated(
        recombined([*bands.values()]), utterances, "bands=sb_3", "scoring.merge=none", RAW, *BAND_BY_BAND
    )


def test_spans_of_one_model_score_as_an_identifier_of_those_alone(lab, utterances):
    spans = {str(band): trials for band, trials in lab.by_band(lab.setup.identify, *SPANS).items()}
    trials = recombined([spans["0-2000 Hz"], spans["2000-8000 Hz"]], [3, 7])
    assert_as_evaluated(trials, utterances, "task=identify", "scoring.band_weights=[0.3,0.7]")


def test_variants_share_audio_and_models(setup, manifest, monkeypatch):
    reads, models, read, train_verifier = Counter(), [], AudioFile.read, enrolment.train_verifier
    monkeypatch.setattr(AudioFile, "read", lambda file: reads.update([file]) or read(file))
    monkeypatch.setattr(enrolment, "train_verifier", lambda *given: models.append(given) or train_verifier(*given))
    lab = Lab(setup, read_manifest(manifest))
    for name in ("burst_mfbo", "merge_intervals"):
        EXPERIMENTS[name].run(lab)
    assert (set(reads.values()), len(models)) == ({1}, 2)


def test_noise_has_its_whole_power_below_the_recipes_nyquist_frequency(setup, manifest):
    by_frequency = spectrum(Lab(setup, read_manifest(manifest)), Interference("white", 10))
    assert max(by_frequency) < 4000
    assert np.mean([each.estimates()[POWER].value for each in by_frequency.values()]) == pytest.approx(-10, abs=0.2)


def test_strings_follow_the_papers_rule():
    first, second, third = (set(string.split()) for string in choose_strings(list("0123456789"), seed=0))
    assert [len(each) for each in (first | second, first & third, second & third, first | second | third)] == [
        8,
        1,
        1,
        10,
    ]
    assert choose_strings(["yes"], seed=0) == ["yes yes yes yes"]


def test_a_string_joins_one_speakers_fresh_test_takes(lab):
    takes = {take.id: take for take in joined_takes(lab, "one six")}
    assert len(takes) == 8
    assert not any("copy" in name for name in takes)
    joined, parts = takes["dev-one-5+dev-six-5"], [test for test in lab.listening.tests if test.id[:3] == "dev"]
    seconds = sum(part.source.read().seconds for part in parts if part.id.endswith("5"))
    assert (joined.speaker, joined.source.read().seconds) == ("dev", pytest.approx(seconds, abs=1e-3))
