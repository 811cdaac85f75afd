"""Baum-Welch for many small models, beside pomegranate and hmmlearn. All start from the same parameters."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial

import torch
from jaxtyping import Float
from timing import best_seconds, print_table
from torch import Tensor

from sbhmm.estimation import CollectiveReestimation, batch_takes
from sbhmm.models import Graph
from sbhmm.ragged import Ragged
from sections import Options
from sections.findings import Finding, Target, rounded
from sections.peers import Hmm
from sections.trial_job import Job, Shape

MODELS, TAKES, FRAMES, STATES, MIXTURES, ITERATIONS = 200, 10, 50, 4, 2, 10
# The peers fit one model at a time, so a few give their rate.
PEER_MODELS = 4
TARGET = Target(f"Baum-Welch, {MODELS} models", "× pomegranate", "at least", 100)

type Takes = Float[Tensor, "takes frames dims"]
# The log-likelihood of a model's takes before each update.
type History = Float[Tensor, " iterations"]


def spoken_takes(job: Job) -> Float[Tensor, "models takes frames dims"]:
    """They pass through each model's states, near its Gaussians but not on them."""
    states, components = torch.arange(FRAMES) * STATES // FRAMES, torch.randint(MIXTURES, (MODELS, TAKES, FRAMES))
    centres = 2 * job.means[torch.arange(MODELS)[:, None, None], states, components]
    return centres + job.features.view_as(centres)


def sbhmm(job: Job, takes: Tensor) -> list[Float[Tensor, " takes"]]:
    """The takes' log-likelihoods before each update."""
    bank, count = deepcopy(job.model.bank), takes.shape[0] * TAKES
    features, speakers = Ragged(takes.flatten(0, 2), torch.full((count,), FRAMES)), torch.arange(count) // TAKES
    batches = batch_takes(bank, features, [Graph.chain([0], [STATES])] * count, speakers)
    estimator, history = CollectiveReestimation(bank, variance_floor=1e-4), []
    for _ in range(ITERATIONS):
        history.append(torch.cat([estimator(batch, "soft") for batch in batches]))
        estimator.step()
    return history


def exits(start: Hmm) -> Float[Tensor, " states"]:
    return (1 - start.transitions[-1, -1]) * torch.eye(STATES)[-1]


def pomegranate(start: Hmm, takes: Takes) -> History:
    """The loop of its `fit`, which keeps no history and may stop early."""
    model, history = start.pomegranate(exits(start)), []
    for _ in range(ITERATIONS):
        history.append(model.summarize(takes).sum())
        model.from_summaries()
    return torch.stack(history)


def hmmlearn(start: Hmm, takes: Takes) -> History:
    model = start.hmmlearn(n_iter=ITERATIONS, tol=-torch.inf, implementation="scaling")
    return torch.tensor(model.fit(takes.flatten(0, 1).double().numpy(), [FRAMES] * TAKES).monitor_.history)


# Each peer, and how closely its log-likelihoods must follow ours. pomegranate's algorithm is the same. hmmlearn lets a
# take end in any state, at no cost, and centres each new variance on the old mean.
PEERS = {"pomegranate": (pomegranate, 1e-4), "hmmlearn": (hmmlearn, 1e-2)}


def fit_each(fit: Callable[[Hmm, Takes], History], starts: Sequence[Hmm], takes: Tensor) -> History:
    return sum(map(fit, starts, takes, strict=True))


def run(_: Options) -> Iterator[Finding]:
    job = Job(Shape(MODELS * TAKES, FRAMES, MODELS, STATES, MIXTURES))
    takes, starts = spoken_takes(job), job.hmms()[:PEER_MODELS]
    # Summed over the peers' models, as the batches need not keep the takes in order.
    expected = torch.stack([each.sum() for each in sbhmm(job, takes[:PEER_MODELS])]).double()
    ours = MODELS / best_seconds(partial(sbhmm, job, takes))
    rows = [["sbhmm", MODELS, rounded(ours), "", "", ""]]
    for library, (fit, tolerance) in PEERS.items():
        work = partial(fit_each, fit, starts, takes[:PEER_MODELS])
        gaps = (work() / expected - 1).abs()
        assert gaps.max() < tolerance, f"{library}'s log-likelihoods differ from ours by {gaps.tolist()}"
        rate = PEER_MODELS / best_seconds(work)
        rows.append([library, PEER_MODELS, rounded(rate), rounded(ours / rate), f"{gaps[0]:.0e}", f"{gaps[-1]:.0e}"])
        if fit is pomegranate:
            yield TARGET, ours / rate
    print(f"## Baum-Welch\n\n{ITERATIONS} iterations of {STATES}S{MIXTURES}m on {TAKES} takes of {FRAMES} frames.\n")
    headings = ["Library", "Models", "Models a second", "sbhmm's lead, times"]
    print_table([*headings, "Relative gap in log-likelihood, first", "Last"], rows)
