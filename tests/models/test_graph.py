from itertools import product

import pytest
import torch
from torch.testing import assert_close

from sbhmm.functional import forward_backward
from sbhmm.models import Graph, PhoneSet

COUNTS = (2, 1, 3)


def spelt(graph, longest):
    """The strings of (unit, position) on every path of up to `longest` nodes, leaving out self-loops."""
    states = list(zip(graph.units.tolist(), graph.positions.tolist(), strict=True))
    paths, found = [[node] for node in graph.starts.nonzero()[:, 0].tolist()], set()
    for _ in range(longest):
        found |= {tuple(states[node] for node in path) for path in paths if graph.ends[path[-1]]}
        paths = [[*path, node] for path in paths for node in graph.moves[path[-1]].isfinite().nonzero()[:, 0].tolist()]
    return found


def states_of(units, counts=COUNTS):
    return tuple((unit, position) for unit in units for position in range(counts[unit]))


def test_a_chain_visits_every_state_in_order():
    graph = Graph.chain([2, 0, 0, 1], COUNTS)
    assert spelt(graph, 20) == {states_of([2, 0, 0, 1])}
    assert graph.fewest_frames == 8


@pytest.mark.parametrize(
    "slots", [[[(0,), (1, 2)], [(2,)]], [[(), (1,)], [(0, 2), (2,)], [(), (1,)], [(0,), ()]], [[(), (0,)], [(), (2,)]]]
)
def test_choices_allow_one_string_from_each_slot(slots):
    graph, expected = Graph.choices(slots, COUNTS), {states_of(sum(each, ())) for each in product(*slots)} - {()}
    assert spelt(graph, 20) == expected
    assert set(graph.moves.exp().sum(1).round(decimals=5).tolist()) <= {0, 1}
    assert graph.fewest_frames == min(map(len, expected))


def test_a_loop_allows_any_string():
    strings = {states_of(units) for count in range(1, 7) for units in product(range(3), repeat=count)}
    assert spelt(Graph.loop(range(3), COUNTS), 6) == {each for each in strings if len(each) <= 6}


@pytest.mark.parametrize("counts", [(3, 2, 3), COUNTS, (1, 1, 1)])
def test_a_loops_transitions_sum_to_one(counts):
    logits = torch.randn(2, sum(counts), 3, generator=torch.Generator().manual_seed(0))
    transitions = Graph.loop(range(3), counts).topology(logits, must_finish=False).transitions
    assert_close(transitions.exp().sum(-1), torch.ones(2, 3, sum(counts)))


def test_a_graph_needs_a_unit():
    with pytest.raises(ValueError, match="at least one unit"):
        Graph.chain([], COUNTS)


def likelihoods(graph, logits, emissions, lengths=None, must_finish=True):
    transitions, initial, final = (part[:, 0] for part in graph.topology(logits, must_finish))
    return forward_backward(emissions, transitions, initial, lengths, final).log_likelihood


def test_a_chain_is_a_distribution_over_durations_only_if_it_must_finish():
    chain, arguments = Graph.chain([0, 2], COUNTS), (torch.zeros(1, 5, 1), torch.zeros(80, 80, 5), torch.arange(1, 81))
    assert_close(likelihoods(chain, *arguments).exp().sum(), torch.tensor(1.0))
    assert_close(likelihoods(chain, *arguments, must_finish=False)[:5], torch.zeros(5))


@pytest.mark.parametrize("must_finish", [True, False])
def test_a_padded_stack_scores_as_its_graphs_do(must_finish):
    torch.manual_seed(0)
    graphs = [Graph.chain([1], COUNTS), Graph.loop(range(3), COUNTS), Graph.choices([[(2,), (0,)]], COUNTS)]
    logits, emissions = torch.randn(3, 6, 1), torch.randn(3, 9, 6)
    stacked = likelihoods(Graph.stack(graphs), logits, emissions, None, must_finish)
    for index, graph in enumerate(graphs):
        own = logits[[index], : len(graph.units)], emissions[[index], :, : len(graph.units)]
        assert_close(stacked[[index]], likelihoods(graph, *own, None, must_finish))


def test_a_text_allows_each_pronunciation_and_optional_silence():
    phones = PhoneSet({"a": (("A",), ("B", "A")), "b": (("B",),)}, states=1)
    pause = [(), (0,)]
    strings = product(pause, [(1,), (2, 1)], pause, [(2,)], pause)
    assert spelt(phones.graph("a b"), 9) == {states_of(sum(each, ()), [1] * 3) for each in strings}
    assert phones.plain_graph("a b").units.tolist() == [0, 1, 2, 0]
