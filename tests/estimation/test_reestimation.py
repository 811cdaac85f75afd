import subprocess
import sys
from copy import deepcopy
from itertools import pairwise, product

import numpy as np
import pytest
import torch
from hmmlearn.hmm import GaussianHMM
from numpy.testing import assert_allclose
from scipy.linalg import eigvalsh
from scipy.stats import multivariate_normal
from torch.testing import assert_close

from sbhmm.estimation import CollectiveReestimation, batch_takes, split_gaussians
from sbhmm.functional import stream_dims
from sbhmm.models import Bank, Graph
from sbhmm.ragged import Ragged

STATES, SIZES, EXPONENTS = 3, (2, 3), (0.3, 0.6)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def random_bank(mixtures=2, sizes=SIZES, collective=True, full=False, speakers=1, units=1):
    enrolled = torch.ones(speakers, units, dtype=torch.bool)
    bank = Bank(enrolled, torch.full((units,), STATES), mixtures, sizes, collective, full).double()
    for parameter in bank.requires_grad_(False).parameters():
        parameter.normal_(0, 0.3)
    return bank


def random_takes(lengths=(30, 24, 41)):
    mixing = torch.eye(5) + 0.3 * torch.randn(5, 5)
    return [(torch.randn(length, 5) @ mixing + torch.linspace(-1, 1, length)[:, None]).double() for length in lengths]


def reestimate(bank, takes, exponents=None, floor=0.0, alignment="soft", speakers=None, texts=None):
    """One pass, in place. It returns the total log-likelihood before the update."""
    graphs = [Graph.chain(text, bank.state_counts.tolist()) for text in texts or [[0]] * len(takes)]
    estimator = CollectiveReestimation(bank, exponents, floor)
    batches = batch_takes(bank, Ragged.from_sequences(takes), graphs, speakers)
    total = sum(float(estimator(batch, alignment).sum()) for batch in batches)
    estimator.step()
    return total


def covariances(bank, stream):
    own = bank.mixtures(torch.arange(len(bank.means))).stream(stream)
    identity = torch.eye(own.means.shape[-1]).double()
    colouring = identity if own.couplings is None else torch.linalg.inv(identity - own.couplings.tril(-1))
    return (colouring @ own.variances.diag_embed() @ colouring.mT).numpy()


def transitions(bank):
    """With one more state, which the last one's exit leads to."""
    stay = bank.stay_logits[:, 0].sigmoid().numpy()
    return np.diag([*stay, 1]) + np.diag(1 - stay, 1)


def appendix(bank, takes):
    """A.1 to A.10 in plain probabilities, with γ = αβ / P, paths that end in the last state, and an exit from it."""
    a, c, mu = transitions(bank)[:-1], bank.mixture_logits[:, 0].softmax(-1).numpy(), bank.means.numpy()
    gammas, xi, log_p = [], np.zeros_like(a), 0
    for o in (take.numpy() for take in takes):
        b_jm = np.ones((len(o), *c.shape))
        for (s, dims), j, m in product(enumerate(stream_dims(SIZES)), *map(range, c.shape)):
            b_jm[:, j, m] *= (
                multivariate_normal(mu[j, m, dims], covariances(bank, s)[j, m]).pdf(o[:, dims]) ** EXPONENTS[s]
            )
        b = (c * b_jm).sum(-1)
        alpha, beta = np.zeros((2, *b.shape))
        alpha[0, 0], beta[-1, -1] = b[0, 0], 1
        for t in range(len(o) - 1):
            alpha[t + 1] = alpha[t] @ a[:, :-1] * b[t + 1]
            beta[-t - 2] = a[:, :-1] @ (b[-t - 1] * beta[-t - 1])
        p = alpha[-1, -1]
        xi[:, :-1] += sum(np.outer(alpha[t], b[t + 1] * beta[t + 1]) * a[:, :-1] for t in range(len(o) - 1)) / p
        xi[-1, -1] += 1
        gammas.append((alpha * beta / p / b)[..., None] * c * b_jm)
        log_p += np.log(p * a[-1, -1])
    gamma, o = np.concatenate(gammas), torch.cat(takes).numpy()
    counts = gamma.sum(0)
    mu = np.einsum("tjm,td->jmd", gamma, o) / counts[..., None]
    deviations = o[:, None, None] - mu
    u = np.einsum("tjm,tjmd,tjme->jmde", gamma / counts, deviations, deviations)
    return log_p, xi / xi.sum(1, keepdims=True), counts / counts.sum(1, keepdims=True), mu, u


@pytest.mark.parametrize("full", [False, True])
def test_a_pass_is_the_papers_appendix(full):
    bank, takes = random_bank(full=full), random_takes()
    log_p, a, c, mu, u = appendix(bank, takes)
    assert reestimate(bank, takes, EXPONENTS) == pytest.approx(log_p)
    assert_allclose(transitions(bank)[:-1], a)
    assert_allclose(bank.mixture_logits[:, 0].softmax(-1), c)
    assert_allclose(bank.means, mu)
    for stream, dims in enumerate(stream_dims(SIZES)):
        assert_allclose(covariances(bank, stream), (u if full else u * np.eye(5))[..., dims, dims], atol=1e-9)


@pytest.mark.parametrize("full", [False, True])
def test_three_passes_equal_hmmlearns(full):
    """There, a far-off last frame that only an extra state can emit makes each path take the exit."""
    bank, takes = random_bank(1, (5,), full=full), random_takes()
    peer = GaussianHMM(STATES + 1, "full" if full else "diag", covars_prior=0, params="tmc", init_params="", n_iter=1)
    peer.startprob_, peer.transmat_ = np.eye(STATES + 1)[0], transitions(bank)
    peer.means_, spreads = np.vstack([bank.means[:, 0], np.full(5, 100)]), covariances(bank, 0)[:, 0]
    frames = np.vstack([part for take in takes for part in (take, np.full(5, 100))])
    for _ in range(3):
        spreads = np.concatenate([spreads, np.eye(5)[None]])
        peer.covars_, peer.transmat_[-1, -1] = spreads if full else spreads.diagonal(0, 1, 2), 1
        spreads = peer.fit(frames, [len(take) + 1 for take in takes]).covars_[:-1]
        reestimate(bank, takes)
    assert_allclose(bank.means[:, 0], peer.means_[:-1], atol=1e-8)
    assert_allclose(covariances(bank, 0)[:, 0], spreads, atol=1e-8)
    assert_allclose(transitions(bank)[:-1], peer.transmat_[:-1], atol=1e-8)


@pytest.mark.parametrize("alignment", ["soft", "hard"])
@pytest.mark.parametrize("collective", [True, False])
@pytest.mark.parametrize("full", [False, True])
def test_the_likelihood_never_falls(alignment, collective, full):
    bank, takes = random_bank(collective=collective, full=full), random_takes()
    # The random start may break the floor, so the first pass doesn't count.
    _, *curve = (reestimate(bank, takes, EXPONENTS, 0.2, alignment) for _ in range(10))
    assert all(later >= earlier - 1e-6 for earlier, later in pairwise(curve))
    assert curve[-1] > curve[0]


@pytest.mark.parametrize("alignment", ["soft", "hard"])
@pytest.mark.parametrize("full", [False, True])
def test_band_by_band_equals_each_band_alone(alignment, full):
    def band(bank, index):
        return bank.mixtures(torch.arange(STATES)).stream(index), bank.stay_logits[:, index]

    bank, takes = random_bank(collective=False, full=full), random_takes()
    alone = [random_bank(sizes=(size,), full=full) for size in SIZES]
    for index, (own, dims) in enumerate(zip(alone, stream_dims(SIZES), strict=True)):
        own.means[:], own.log_variances[:] = bank.means[..., dims], bank.log_variances[..., dims]
        own.mixture_logits[:, 0], own.stay_logits[:, 0] = bank.mixture_logits[:, index], bank.stay_logits[:, index]
        if full:
            own.couplings[:] = bank.couplings[..., dims, : SIZES[index]]
        reestimate(own, [take[:, dims] for take in takes], None, 0.2, alignment)
    reestimate(bank, takes, EXPONENTS, 0.2, alignment)
    for index, own in enumerate(alone):
        assert_close(band(bank, index), band(own, 0))


def test_each_speaker_learns_from_their_own_takes_in_any_batches(monkeypatch):
    bank, takes = random_bank(speakers=2, units=2), random_takes((40, 25, 61, 33))
    texts, speakers, apart = [[0, 1], [1], [1, 0, 1], [0]], torch.tensor([0, 1, 0, 1]), deepcopy(bank)
    reestimate(bank, takes, speakers=speakers, texts=texts)
    monkeypatch.setattr("sbhmm.estimation.takes._BATCH_CELLS", 1)
    for speaker in (0, 1):
        reestimate(apart, takes[speaker::2], speakers=speakers[speaker::2], texts=texts[speaker::2])
    assert_close(bank.state_dict(), apart.state_dict())


def test_a_flat_start_shares_the_frames_evenly_and_splitting_keeps_the_mean():
    bank, (take,) = random_bank(1), random_takes([12])
    reestimate(bank, [take], alignment="flat")
    assert_close(bank.means[:, 0], take.view(STATES, 4, -1).mean(1))
    assert_allclose(bank.stay_logits.sigmoid(), 3 / 4)
    means = split_gaussians(bank, 4, torch.Generator().manual_seed(0)).means
    assert_close(means.mean(1), bank.means[:, 0])
    assert len(means.unique()) == means.numel()


@pytest.mark.parametrize("full", [False, True])
def test_no_direction_has_less_variance_than_the_floor(full):
    bank, takes = random_bank(1, (5,), full=full), random_takes([9])
    reestimate(bank, takes, floor=0.3, alignment="flat")
    pooled = np.cov(takes[0].T, bias=True) * (1 if full else np.eye(5))
    for frames, (actual,) in zip(takes[0].split(3), covariances(bank, 0), strict=True):
        unfloored = np.cov(frames.T, bias=True) * (1 if full else np.eye(5))
        assert_allclose(eigvalsh(actual, pooled), eigvalsh(unfloored, pooled).clip(0.3), rtol=1e-3)


HARD_TAKES = {
    "constant": lambda: torch.full((20, 5), 7.0),
    "constant and large": lambda: torch.full((20, 5), 1000.1),
    "two dims as one": lambda: torch.randn(20, 1).expand(-1, 5),
    "fewer frames than components": lambda: torch.randn(STATES, 5),
    "fewer frames than states": lambda: torch.randn(1, 5),
}


@pytest.mark.parametrize("kind", HARD_TAKES)
@pytest.mark.parametrize("alignment", ["soft", "hard"])
@pytest.mark.parametrize(("full", "floor"), list(product([False, True], [0, 0.2])))
def test_degenerate_takes_leave_a_valid_model(kind, alignment, full, floor):
    bank, take = random_bank(4, full=full, units=2).float(), HARD_TAKES[kind]()
    before = deepcopy(bank)
    assert np.isfinite([reestimate(bank, [take], EXPONENTS, floor, alignment) for _ in range(3)]).all()
    for parameter, earlier in zip(bank.parameters(), before.parameters(), strict=True):
        assert parameter.isfinite().all()
        assert parameter[STATES:].equal(earlier[STATES:]), "no frame reaches the second unit"
    moves, _, final = Graph.chain([0], [STATES]).topology(bank.stay_logits[None, :STATES])
    assert_allclose(moves.exp().sum(-1) + final.exp(), 1, rtol=1e-6)


@pytest.mark.parametrize("alignment", ["soft", "hard"])
def test_an_empty_component_keeps_its_values(alignment):
    bank = random_bank()
    bank.means[:, 1] = 1000
    before = bank.log_variances.clone()
    reestimate(bank, random_takes(), alignment=alignment)
    assert (bank.means[:, 1] == 1000).all()
    assert bank.log_variances[:, 1].equal(before[:, 1])
    assert_allclose(bank.mixture_logits.softmax(-1)[..., 1], 1e-3, rtol=0.01)


@pytest.mark.parametrize("full", [False, True])
def test_a_large_mean_costs_no_accuracy(full):
    near, takes = random_bank(full=full).float(), [(1000 + take / 10).float() for take in random_takes()]
    near.means.div_(10).add_(1000).sub_(1000)
    near.log_variances.sub_(4.6)
    far = deepcopy(near)
    far.means.add_(1000)
    assert reestimate(far, takes) == pytest.approx(reestimate(near, [take - 1000 for take in takes]), abs=0.01)
    assert_close(far.log_variances, near.log_variances, atol=1e-3, rtol=0)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("alignment", ["soft", "hard", "flat"])
def test_it_needs_no_gradient_mode(mode, alignment):
    bank, takes = random_bank().requires_grad_(), random_takes()
    expected = deepcopy(bank)
    reestimate(expected, takes, alignment=alignment)
    with mode():
        reestimate(bank, takes, alignment=alignment)
    assert_close(bank.state_dict(), expected.state_dict())


def test_nan_in_the_padding_is_ignored():
    bank = random_bank()
    (batch,) = batch_takes(bank, Ragged.from_sequences(random_takes()), [Graph.chain([0], [STATES])] * 3)
    padding = torch.arange(batch.features.shape[1]) >= batch.lengths[:, None]
    results = []
    for features in (batch.features, batch.features.masked_fill(padding[..., None], torch.nan)):
        estimator = CollectiveReestimation(deepcopy(bank))
        estimator(batch._replace(features=features))
        estimator.step()
        results.append(estimator.bank.state_dict())
    assert_close(*results)


def test_it_needs_no_lightning():
    code = "import sys, sbhmm.estimation; sys.exit('lightning' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_take_of_a_speaker_who_is_not_in_the_bank_is_not_silently_dropped():
    bank = Bank(torch.tensor([[True]]), torch.tensor([2]), 1, (1,))
    features = Ragged.from_sequences([torch.zeros(5, 1)])
    with pytest.raises(IndexError):
        list(batch_takes(bank, features, [Graph.chain([0], [2])], torch.tensor([3])))
