"""Training and evaluation on a GPU give the CPU's results. Where there is none, they run on a pretence of one."""

import warnings
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from sbhmm.audio import Noise
from sbhmm.cli.recipes import load_recipe
from sbhmm.estimation import CollectiveReestimation, batch_takes
from sbhmm.evaluation import Condition, run_trials
from sbhmm.features import extract
from sbhmm.functional import fused
from sbhmm.scoring import Scorer
from sbhmm.team import Team
from sbhmm.training import Monitor, train
from tests.functional.problems import matmul_precision
from tests.hardware.pretence import GPU, pretend_gpu
from tests.trained import KINDS, background_takes, calibrated, robust, takes, trained

REAL = torch.cuda.is_available()
gpu = nullcontext if REAL else pretend_gpu
NOISY = [Condition(Noise("pink"), 10)]
LEARNING = "weights=network", "weights.utterances=60", "weights.epochs=1"
SCORINGS = [
    {},
    {"merge": "word", "weighting": "snr", "normalisation": "dbsw", "cohort_alignment": "snr"},
    {"merge": "none", "weights_as": "offset", "competitors": "target"},
    {"merge": 3, "weighting": "snr", "noise_estimator": "histogram", "competitors": "independent"},
]


def scores(model, corpus, scoring=None):
    (trials,) = run_trials(model, corpus, NOISY, scoring, wrong_phrases=True)
    return np.stack([each.scores for each in (trials, trials.wrong_phrases) if each])


def as_tests(corpus):
    """Takes that training never heard."""
    return [
        replace(take, split="test", source=replace(take.source, seed=(9, number))) for number, take in enumerate(corpus)
    ]


@pytest.mark.parametrize(
    ("model", "changes"),
    [
        *((lambda: trained("collective"), changes) for changes in SCORINGS),
        (lambda: trained("band by band"), {"competitors": "target"}),
        (lambda: trained("identifier"), {}),
        (robust, {}),
        (lambda: robust(*LEARNING), {}),
    ],
)
def test_evaluation_gives_the_same_scores(model, changes):
    model = deepcopy(model())
    scoring = replace(model.description.scoring, **changes)
    expected = scores(model, takes(), scoring)
    with gpu():
        assert_close(scores(model.to(GPU), takes(), scoring), expected, rtol=1e-3, atol=2e-3, equal_nan=True)


@pytest.mark.parametrize(
    "options",
    [
        # k-means pulls apart Gaussians that start all but equal, so on three takes a rounding can change a mixture.
        *(("recipe=paper", *kind.split(), "training.mixtures=1") for kind in KINDS.values()),
        ("recipe=paper", "task=identify", "bands=search", "bands.hz=[0,2000,8000]", "training.folds=2"),
        LEARNING,
    ],
    ids=[*KINDS, "search", "learning"],
)
def test_training_gives_a_model_that_scores_the_same(options):
    recipe = load_recipe(*options)
    with gpu():
        model = train(takes(), recipe, Monitor(team=Team(GPU)))
        assert model.device.type == "cpu"
    # Rounding may tip a frame into another state, and training then goes a slightly different way.
    assert_close(scores(model, takes()), scores(train(takes(), recipe), takes()), rtol=0.02, atol=0.1, equal_nan=True)


def test_calibration_and_its_decisions_are_the_same_and_tf32_moves_none():
    tests, expected = as_tests(background_takes()[::5]), calibrated("enroll")
    with gpu():
        model = train(background_takes("enroll"), load_recipe(), Monitor(team=Team(GPU))).to(GPU)
        exact = scores(model, tests)
        with matmul_precision("high"):
            rounded = scores(model, tests)
    # A GPU adds in no fixed order.
    assert_close(rounded, exact, rtol=0, atol=2e-3, equal_nan=True)
    assert np.nanquantile(abs(exact - scores(expected, tests)), 0.99) < 0.2


@contextmanager
def copies_to_the_host():
    if REAL:
        waits = []
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            yield waits
            torch.cuda.synchronize()
        waits += [event.name for event in profile.events() if "DtoH" in event.name]
        return
    mode = torch.overrides._get_current_function_mode()

    def as_a_kernel(function):
        def run(*arguments):
            with patch.object(mode, "waits", []):
                return function(*arguments)

        return run

    # The CPU's trial kernel stands in for Triton's, which takes its tensors where they are.
    kernel = {name: as_a_kernel(getattr(fused.FusedScorer, name)) for name in ("__init__", "__call__", "moved")}
    with patch.multiple(fused.FusedScorer, **kernel), patch.object(mode, "waits", []):
        yield mode.waits


@pytest.mark.parametrize(
    ("model", "changes"),
    [*((lambda: trained("collective"), changes) for changes in SCORINGS), (lambda: robust(*LEARNING), {})],
)
def test_a_batch_copies_nothing_to_the_host_but_which_frames_are_speech(model, changes):
    model, clips = deepcopy(model()), [take.source.read() for take in takes() if take.text == "one"]
    with gpu(), warnings.catch_warnings(action="ignore"):
        scorer = Scorer(model.to(GPU), "one", replace(model.description.scoring, **changes))
        with copies_to_the_host() as copies:
            assert scorer(extract(model.front_end, clips)).device == GPU
        assert len(copies) == (model.description.features.speech_margin is not None), copies


@pytest.mark.parametrize("alignment", ["flat", "hard", "soft"])
def test_the_statistics_pass_copies_nothing_to_the_host(alignment):
    model, clips = deepcopy(trained("collective")), [take.source.read() for take in takes() if take.text == "one"]
    with gpu(), warnings.catch_warnings(action="ignore"):
        estimator, speech = CollectiveReestimation(model.to(GPU).seeds), extract(model.front_end, clips)
        with copies_to_the_host() as copies:
            for batch in batch_takes(model.seeds, speech.features, [model.graph("one")] * len(clips)):
                assert estimator(batch, alignment).device == GPU
        assert not copies
