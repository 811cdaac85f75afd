import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from sbhmm.audio import Clip
from sbhmm.features import extract
from sbhmm.models import LearnedWeights
from sbhmm.scoring import Scorer
from sbhmm.scoring.evidence import band_evidence
from tests.trained import robust, takes, trained


def take(name, noise=0.0, padding=0):
    (samples,) = (np.pad(each.source.read().samples, padding) for each in takes() if each.id == name)
    return Clip(samples + noise * np.random.default_rng(0).standard_normal(len(samples), np.float32), 16_000)


def with_one_state(model, weights=None, **scoring):
    """All of a word's states alike, and the seed's transitions for everybody: every path then gives the same ratio."""
    model = copy.deepcopy(model).requires_grad_(False)
    for bank in (model.bank, model.seeds):
        middles = (bank.first_rows + bank.state_counts // 2)[bank.enrolled]
        for parameter in bank.parameters():
            parameter.copy_(parameter[middles.repeat_interleave(bank.state_counts[bank.enrolled.nonzero()[:, 1]])])
        bank.stay_logits.zero_()
    if weights:
        streams, torch_seed = len(model.description.features.streams), torch.Generator().manual_seed(0)
        model.weights = LearnedWeights(weights, streams, len(model.seeds.means), len(model.description.speakers))
        for parameter in model.weights.parameters():
            parameter.data.normal_(0, 0.3, generator=torch_seed)
    scoring = {"competitors": "independent", "quiet_handicap": None, "merge": "frame"} | scoring
    model.description = replace(model.description, scoring=replace(model.description.scoring, **scoring))
    return model


@pytest.mark.parametrize(
    "make",
    [
        lambda: with_one_state(robust()),
        lambda: with_one_state(robust(), floor=None, band_weights=(1, 0, 2, 3, 4)),
        lambda: with_one_state(robust(), compensation=False),
        lambda: with_one_state(robust(), "speaker", weighting="learned"),
        lambda: with_one_state(robust(), "network", weighting="learned"),
        lambda: with_one_state(trained("collective"), weighting="equal"),
        lambda: with_one_state(trained("collective"), weighting="snr"),
        lambda: with_one_state(trained("band by band")),
    ],
)
def test_evidence_adds_up_to_the_fused_kernels_score_against_the_seed(make):
    model, clip = make(), take("cleo-one-5", noise=0.01)
    (scores,) = Scorer(model, "one")(extract(model.front_end, [clip]))
    means = [band_evidence(model, clip, "one", speaker).nats.sum(1).mean() for speaker in range(len(scores))]
    assert_close(torch.stack(means).double(), scores, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("make", [robust, lambda: trained("collective")])
def test_evidence_is_for_the_true_speaker_and_against_another(make):
    target, impostor = (band_evidence(make(), take(name), "one", 0).nats for name in ("ada-one-5", "finn-one-5"))
    assert target.sum() > 0 > impostor.sum()


def test_frames_keep_their_times_when_others_are_dropped():
    clip = take("ada-one-5", noise=3e-4, padding=16_000)
    nats, spans = band_evidence(robust(), clip, "one", 0)
    assert nats.shape == (len(spans), 5)
    # The take has 50 ms of silence at each end, and the front end keeps 80.
    assert [spans[0, 0], spans[-1, 1]] == pytest.approx([0.97, clip.seconds - 0.97], abs=0.025)
    assert_close(spans.diff(), torch.full_like(spans[:, :1], 0.01))
