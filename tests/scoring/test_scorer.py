from copy import deepcopy
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.testing import assert_close

from sbhmm.audio import Clip, Noise
from sbhmm.errors import InputError
from sbhmm.evaluation import LOWEST_SCORE, run_trials
from sbhmm.features import Speech, extract
from sbhmm.functional import Mixtures, stream_log_likelihoods, subband_viterbi, viterbi
from sbhmm.models import Scoring
from sbhmm.ragged import Ragged
from sbhmm.scoring import Scorer, a_priori_weights, align, align_phones, closest_models, cohort_mean, snr_weights
from tests.trained import takes, trained

PHRASE = "six one"
VERIFIERS, MERGES = ("collective", "band by band"), ("frame", 5, "phoneme", "word", "none")
RAW = Scoring(normalisation="raw")
# Each value of each option appears at least once.
OPTIONS = [
    {"normalisation": "raw", "must_finish": True},
    {"normalisation": "ucn", "must_finish": True, "weighting": "linear", "cohort": 9},
    {"normalisation": "ucn", "weighting": "snr", "noise_estimator": "leading", "competitors": "target"},
    {"normalisation": "dbsw", "must_finish": True, "cohort_alignment": "snr", "noise_estimator": "histogram"},
    {"normalisation": "dbsw", "weighting": "snr", "weights_as": "offset", "competitors": "independent"},
    {"normalisation": "dbsw", "weighting": "nonlinear", "weights_as": "offset", "competitors": "target"},
]


@cache
def clip_of(speaker):
    first, second = (next(t for t in takes() if t.id == f"{speaker}-{word}-5").source.read() for word in PHRASE.split())
    return Noise("fwn2").apply(Clip(np.concatenate([first.samples, second.samples]), first.rate), speaker, 15)


@cache
def heard(kind):
    return extract(trained(kind).front_end, [clip_of("dev")])


def scored(kind, scoring):
    """As totals over the frames."""
    return Scorer(trained(kind), PHRASE, scoring)(heard(kind))[0] * heard(kind).lengths


def close(actual, expected):
    assert_close(actual.double(), expected.double(), atol=5e-3, rtol=1e-5)


def words_in(kind):
    model = trained(kind)
    exponents = [stream.exponent for stream in model.description.features.streams]
    return align(model.seeds, heard(kind).features, [model.graph(PHRASE)], exponents)


def merges(kind, level):
    model, speech = trained(kind), heard(kind)
    if level == "phoneme":
        return align_phones(model.description.phones, model.phones, speech.log_energies, [PHRASE]).ends
    if level == "word":
        return words_in(kind).ends
    return torch.arange(1, int(speech.lengths) + 1) % (1 if level == "frame" else level) == 0


@torch.no_grad()
def decoded(kind, scoring, h=1, log_h=0, seeds=False):
    """Eq. 1-9 on h × (log b + log_h): each speaker's score, and log b along their paths, `(streams, frames)`."""
    model = trained(kind)
    bank, graph = model.seeds if seeds else model.bank, model.graph(PHRASE)
    rows = bank.rows(bank.speakers_with(graph), graph)
    log_b = stream_log_likelihoods(heard(kind).features.values, bank.mixtures(rows)).double()
    emissions = (h * (log_b.movedim(-1, 0) + log_h)).movedim(0, -1)
    transitions, initial, final = graph.topology(bank.stay_logits[rows], scoring.must_finish)
    exponents = exponents_of(kind, scoring)
    if scoring.merge == "none":
        bands = [index % transitions.shape[1] for index in range(len(exponents))]
        alone = [
            viterbi(emissions[:, s], transitions[:, b], initial[0, 0], None, final[:, b]) for s, b in enumerate(bands)
        ]
        scores, paths = (torch.stack(each, 1) for each in zip(*alone, strict=True))
        scores = scores @ exponents
    else:
        emissions = len(exponents) * exponents[:, None, None] * emissions
        scores, paths = subband_viterbi(emissions, transitions, initial, None, final, merges(kind, scoring.merge))
    return scores, log_b.gather(-1, paths[..., None])[..., 0]


def exponents_of(kind, scoring):
    weights = scoring.band_weights or [stream.exponent for stream in trained(kind).description.features.streams]
    return torch.tensor(weights).double() / sum(weights)


def weights_of(kind, weighting):
    """h as `(streams, frames)`, and the number of bands in each stream's system."""
    description = trained(kind).description
    sizes = torch.tensor([[stream.system] for stream in description.features.streams])
    if weighting == "snr":
        return snr_weights(heard(kind).log_energies, description.features, "auto", 1).T, sizes
    by_word = a_priori_weights(
        torch.tensor(description.band_errors), description.features.streams, weighting == "linear"
    )
    return by_word[words_in(kind).units].T, sizes


def best_others(scores, claimed, size):
    return sorted(set(range(len(scores))) - {claimed}, key=lambda other: -scores[other])[:size]


@pytest.mark.parametrize(("kind", "merge", "must_finish"), list(product(VERIFIERS, MERGES, [False, True])))
def test_raw_scores_at_every_level(kind, merge, must_finish):
    scoring = replace(RAW, merge=merge, must_finish=must_finish)
    close(scored(kind, scoring), decoded(kind, scoring)[0])


@pytest.mark.parametrize("merge", ["frame", 5, "none"])
def test_band_weights_replace_the_exponents(merge):
    scoring = replace(RAW, merge=merge, band_weights=(3, 0, 1))
    close(scored("band by band", scoring), decoded("band by band", scoring)[0])


def test_words_and_phones_end_where_they_should():
    model, six = trained("collective"), next(take for take in takes() if take.id == "dev-six-5").source.read()
    first, last = merges("collective", "word").nonzero()[:, 0].tolist()
    assert first == pytest.approx(six.seconds / 0.016, abs=8)
    assert last == heard("collective").lengths - 1
    phone_set = model.description.phones
    units, ends = align_phones(phone_set, model.phones, heard("collective").log_energies, [PHRASE])
    assert " ".join(list(phone_set.units)[unit] for unit in units[ends] if unit) == "S IH K S W AH N"


@pytest.mark.parametrize(("kind", "merge"), list(product(VERIFIERS, ["frame", "word", "none"])))
@pytest.mark.parametrize("weighting", ["linear", "nonlinear", "snr"])
def test_weights_as_exponents_and_as_the_printed_offset(kind, merge, weighting):
    scoring, (h, sizes) = replace(RAW, merge=merge, weighting=weighting), weights_of(kind, weighting)
    close(scored(kind, scoring), decoded(kind, scoring, h=sizes * h)[0])
    close(scored(kind, replace(scoring, weights_as="offset")), decoded(kind, scoring, log_h=h.log())[0])


@pytest.mark.parametrize("size", [1, 2, 3, 9])
def test_ucn_subtracts_the_best_other_speakers(size):
    raw = scored("collective", RAW)
    expected = [raw[claimed] - raw[best_others(raw, claimed, size)].mean() for claimed in range(len(raw))]
    close(scored("collective", Scoring(cohort=size)), torch.stack(expected))


def test_a_tie_never_puts_the_claimed_speaker_in_the_cohort():
    assert cohort_mean(torch.tensor([[1.0, 2, 6]]), torch.zeros(1, 3), 2).tolist() == [[4, 3.5, 1.5]]


@pytest.mark.parametrize(("kind", "merge"), list(product(VERIFIERS, MERGES)))
@pytest.mark.parametrize(("alignment", "size"), [("plain", 2), ("snr", 1)])
def test_dbsw_is_equation_16(kind, merge, alignment, size):
    scoring = Scoring(merge=merge, normalisation="dbsw", cohort=size, cohort_alignment=alignment)
    scores, log_b = decoded(kind, scoring, torch.mul(*weights_of(kind, "snr")) if alignment == "snr" else 1)
    for claimed, actual in enumerate(scored(kind, scoring)):
        log_h = -log_b[best_others(scores, claimed, size)].mean(0)
        close(actual, decoded(kind, scoring, log_h=log_h)[0][claimed])


def test_dbsw_equals_ucn_but_for_the_cohorts_transitions():
    """Where staying and leaving are equally likely, every path pays log ½ for each step."""
    model, speech = deepcopy(trained("collective")), heard("collective")
    model.bank.stay_logits.data.zero_()
    dbsw, ucn = (Scorer(model, PHRASE, Scoring(normalisation=each))(speech) for each in ("dbsw", "ucn"))
    assert_close(dbsw, ucn + np.log(0.5) * (speech.lengths - 1) / speech.lengths, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("kind", "normalisation"), list(product(VERIFIERS, ["ucn", "dbsw"])))
def test_competitors_close_to_the_target_or_speaker_independent(kind, normalisation):
    def evidence(seeds):
        scores, log_b = decoded(kind, RAW, seeds=seeds)
        return scores if normalisation == "ucn" else log_b.sum(-1) @ exponents_of(kind, RAW)

    scoring, raw, model = Scoring(normalisation=normalisation), scored(kind, RAW), trained(kind)
    close(scored(kind, replace(scoring, competitors="independent")), raw - evidence(seeds=True))
    rows = model.bank.rows(torch.tensor([0, 2, 3, 4]), model.graph(PHRASE))
    cohorts = closest_models(model.bank.mixtures(rows), exponents_of(kind, RAW), 2)
    close(scored(kind, replace(scoring, competitors="target")), raw - evidence(seeds=False)[cohorts].mean(1))


def test_the_closest_models_have_the_least_divergence():
    torch.manual_seed(0)
    means, variances, exponents = torch.randn(7, 3, 1, 4), torch.rand(7, 3, 1, 4) + 0.2, torch.tensor([0.9, 0.1])
    divergences = kl_divergence(Normal(means[:, None], variances[:, None].sqrt()), Normal(means, variances.sqrt()))
    expected = (divergences.sum((2, 3)) @ exponents[[0, 1, 1, 1]]).argsort()[:, 1:4]
    assert closest_models(Mixtures(means, variances, torch.zeros(7, 3, 1, 1), (1, 3)), exponents, 3).equal(expected)


def test_identification_sums_a_free_loop_in_each_band():
    scoring = replace(trained("identifier").description.scoring, band_weights=(0.3, 0.7))
    assert trained("identifier").graph(PHRASE).starts.sum() == len(trained("identifier").description.units)
    close(scored("identifier", scoring), decoded("identifier", scoring)[0])


def test_each_stream_alone_is_the_model_with_the_others_muted():
    for normalisation, competitors in product(["ucn", "dbsw"], ["utterance", "independent"]):
        scoring = Scoring(merge="none", normalisation=normalisation, competitors=competitors)
        alone = Scorer(trained("band by band"), PHRASE, scoring).by_stream(heard("band by band"))[:, 0]
        muted = [scored("band by band", replace(scoring, band_weights=tuple(each))) for each in np.eye(3).tolist()]
        close(alone * heard("band by band").lengths, torch.stack(muted))


def test_a_speaker_who_lacks_a_word_has_no_trial_and_is_in_no_cohort():
    (trials,) = run_trials(trained("collective"), takes())
    expected = [[(speaker, test.text) == ("bea", "six") for speaker in trials.speakers] for test in trials.utterances]
    assert np.isnan(trials.scores).tolist() == expected
    assert Scorer(trained("collective"), PHRASE).speakers.tolist() == [0, 2, 3, 4]


def test_a_lone_speaker_has_no_cohort_but_the_seed():
    model = deepcopy(trained("collective"))
    model.bank.enrolled[1:, 1] = False
    with pytest.raises(InputError, match="only one speaker has enrolled 'six one'"):
        Scorer(model, PHRASE, Scoring())
    scoring = Scoring(competitors="independent")
    close(
        Scorer(model, PHRASE, scoring)(heard("collective"))[0] * heard("collective").lengths,
        scored("collective", scoring)[:1],
    )


class Recording:
    def __init__(self, samples):
        self.clip = Clip(samples, clip_of("dev").rate)

    def read(self):
        return self.clip


def assert_each_clip_scores_as_if_alone(kind, scoring):
    model, samples, rate = trained(kind), clip_of("dev").samples, clip_of("dev").rate
    settings, needed = model.description.features, int(model.graph(PHRASE).fewest_frames)

    def lasting(frames):
        return samples[: (settings.frame_length + (frames - 1) * settings.hop_length) * rate // settings.rate]

    usable = [samples, lasting(needed), 50 * clip_of("ada").samples]
    unusable = [samples[:7], lasting(1), lasting(needed - 1), 0 * samples, 1e30 * samples, samples[:0]]
    template = next(take for take in takes() if take.split == "test")
    tests = [replace(template, id=str(n), text=PHRASE, source=Recording(s)) for n, s in enumerate(usable + unusable)]
    speakers = model.bank.speakers_with(model.graph(PHRASE)).tolist()
    (together,) = run_trials(model, tests, scoring=scoring)
    scores = together.scores[:, speakers]
    assert set(together.unscorable) == {test.id for test in tests[3:]}
    assert (scores[3:] == LOWEST_SCORE).all()
    assert (abs(scores[:3]) < 1e5).all()
    for index in (0, 1, 3, 4, 8):
        alone = run_trials(model, [tests[index]], scoring=scoring)[0].scores[0, speakers]
        assert_close(alone, scores[index], atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(("kind", "merge"), list(product(VERIFIERS, MERGES)))
@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: "-".join(map(str, options.values())))
def test_no_score_depends_on_another_clip_and_none_goes_missing(kind, merge, options):
    assert_each_clip_scores_as_if_alone(kind, Scoring(merge=merge, **options))


@pytest.mark.parametrize("merge", ["frame", 5, "none"])
@pytest.mark.parametrize("options", [{"band_weights": (0, 1), "must_finish": True}, {"weighting": "snr"}])
def test_nor_in_identification(merge, options):
    assert_each_clip_scores_as_if_alone("identifier", replace(RAW, merge=merge, **options))


@pytest.mark.parametrize("options", OPTIONS)
def test_float64_scores_as_float32_does(options):
    speech, scoring = heard("collective"), Scoring(merge="phoneme", **options)
    doubled = Speech(*(Ragged(each.values.double(), each.lengths) for each in (speech.features, speech.log_energies)))
    actual = Scorer(deepcopy(trained("collective")).double(), PHRASE, scoring)(doubled)
    close(actual[0] * speech.lengths, scored("collective", scoring))
