import pytest
import torch
from torch.testing import assert_close

from sbhmm.estimation import CollectiveAdaptation, batch_takes
from sbhmm.models import Bank, Graph
from sbhmm.ragged import Ragged


@pytest.fixture
def adapt():
    """Three speakers' one-state models, of 3 dims and 2 columns of spectra. The last speaker has no take."""
    torch.manual_seed(0)
    takes = [torch.randn(30, 5).double() + 2, 3 * torch.randn(6, 5).double()]
    seeds = Bank(torch.ones(1, 1, dtype=torch.bool), torch.tensor([1]), 1, (1, 2), spectrum_size=2).double()
    seeds.means.data.fill_(1), seeds.spectra.data.fill_(1), seeds.stay_logits.data.fill_(0.3)

    def run(relevance, variance_relevance):
        bank = seeds.seed(torch.ones(3, 1, dtype=torch.bool))
        estimator = CollectiveAdaptation(bank, None, 0, relevance, variance_relevance)
        for batch in batch_takes(bank, Ragged.from_sequences(takes), [Graph.chain([0], [1])] * 2, torch.arange(2)):
            estimator(batch)
        estimator.step()
        assert (bank.stay_logits == 0.3).all()
        return torch.cat([bank.means, bank.spectra], -1).data[:, 0], bank.log_variances.data[:, 0].exp()

    return takes, run


def test_estimates_equal_those_with_the_prior_as_extra_frames(adapt):
    takes, run = adapt
    means, variances = run(4, 10)
    takes = [*takes, takes[0][:0]]
    assert_close(means, torch.stack([torch.cat([take, take.new_ones(4, 5)]).mean(0) for take in takes]))
    deviations = [(take - mean)[:, :3].square() for take, mean in zip(takes, means, strict=True)]
    within = torch.cat(deviations).mean(0)
    assert_close(variances, torch.stack([torch.cat([each, within.expand(10, -1)]).mean(0) for each in deviations]))


def test_a_weak_prior_gives_the_maximum_likelihood_estimates(adapt):
    takes, run = adapt
    means, variances = run(1e-9, 1e-9)
    assert_close(means[:2], torch.stack([take.mean(0) for take in takes]))
    assert_close(variances[:2], torch.stack([take.var(0, correction=0)[:3] for take in takes]))
