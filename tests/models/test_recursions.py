from math import inf

import pytest
import torch
from torch.testing import assert_close

from sbhmm.models import ForwardBackward, Viterbi
from tests.enumeration import enumerate_paths

each_layer = pytest.mark.parametrize("layer", [Viterbi, ForwardBackward])
TRANSITIONS = torch.tensor([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]).log()
INITIAL, FINAL = torch.tensor([[0.5, 0.5, 0], [0, 0, 1]]).log()


@pytest.fixture
def emissions():
    return torch.randn(4, 6, 3, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("final", [None, FINAL])
def test_layers_normalise_their_weights_and_match_enumeration(emissions, final):
    layers = (layer(TRANSITIONS + 2, INITIAL - 1, final) for layer in (Viterbi, ForwardBackward))
    best, total = (layer(emissions, torch.tensor([5, 6, 6, 6])) for layer in layers)
    actual = best.score[0], best.path[0, :5], total.log_likelihood[0], total.posteriors[0, :5]
    assert_close(actual, tuple(enumerate_paths(emissions[0, :5], TRANSITIONS, INITIAL, final)), check_dtype=False)


@each_layer
def test_layers_learn_the_counted_probabilities(layer):
    paths = torch.tensor([[0, 0, 0, 0, 1, 2]] * 3 + [[1, 1, 2, 2, 2, 2]])
    chain = layer(TRANSITIONS, INITIAL, FINAL)
    optimiser = torch.optim.SGD(chain.parameters(), lr=0.1)
    for _ in range(100):
        optimiser.zero_grad()
        (-chain(torch.eye(3)[paths].log())[0].sum()).backward()
        optimiser.step()
    counted = torch.tensor([[3 / 4, 1 / 4, 0], [0, 1 / 5, 4 / 5], [0, 0, 1]])
    assert_close(chain.transitions.exp(), counted, rtol=1e-4, atol=0)
    assert_close(chain.initial.exp(), torch.tensor([3 / 4, 1 / 4, 0]), rtol=1e-4, atol=0)


@each_layer
def test_forbidden_arcs_and_dead_ends_survive_weight_decay(layer, emissions):
    transitions = TRANSITIONS.index_fill(0, torch.tensor(2), -inf)
    chain = layer(transitions, INITIAL, FINAL)
    optimiser = torch.optim.Adam(chain.parameters(), lr=0.3, weight_decay=0.1)
    for _ in range(10):
        optimiser.zero_grad()
        (-chain(emissions)[0].sum()).backward()
        optimiser.step()
    assert torch.equal(chain.transitions.isneginf(), transitions.isneginf())
    assert torch.equal(chain.initial.isneginf(), INITIAL.isneginf())
    assert_close(chain.transitions.exp().sum(1), torch.tensor([1.0, 1, 0]))


@each_layer
def test_a_state_dict_restores_a_layer_and_spares_the_callers_tensors(layer, emissions):
    given = torch.zeros(3, 3), torch.zeros(3), torch.zeros(3)
    saved, restored = layer(TRANSITIONS, INITIAL, FINAL), layer(*given)
    restored.load_state_dict(saved.state_dict())
    assert_close(restored(emissions), saved(emissions))
    assert not any(tensor.any() for tensor in given)
