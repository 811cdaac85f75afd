"""A seed and a cohort for words that they never said, pieced together from the nearest sounds that they did."""

from dataclasses import replace
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from sbhmm.functional import gaussian_log_densities
from sbhmm.models import Bank, Graph, LearnedWeights, SpeakerModel

# Fewer say too little of how other people sound. Training needs more, as it holds some out.
FEWEST_RIVALS = 4

_NEIGHBOURS, _MATCHING_ROUNDS = 8, 3
# Features overlap, so their log-likelihoods overstate how much nearer one sound is than another.
_TEMPERATURE = 3.0
# Of what sets a state apart from its neighbours, the share put down to the voice and not to the word.
_VOICE_SHARE = 0.5


class Loan(NamedTuple):
    """Means have any spectra in further columns."""

    seed_means: Float[Tensor, "states columns"]
    seed_variances: Float[Tensor, "states dims"]
    members: Int[Tensor, " members"]
    means: Float[Tensor, "members states columns"]
    variances: Float[Tensor, "members states dims"]


def shared_units(model: SpeakerModel) -> Bool[Tensor, " units"]:
    """Those that enough of the cohort said in training."""
    shared = model.bank.enrolled[model.cohort].sum(0) >= FEWEST_RIVALS
    shared[len(model.seeds.state_counts) :] = False
    return shared


def can_lend(model: SpeakerModel) -> bool:
    """Each state must be one diagonal Gaussian, and scoring must need nothing else of a word."""
    bank, scoring = model.bank, model.description.scoring
    plain = bank.means.shape[1] == 1 and bank.collective and bank.couplings is None
    plain &= not scoring.a_priori and scoring.merge != "phoneme" and model.description.task == "verify"
    return plain and bool(shared_units(model).any())


@torch.no_grad()
def lend(model: SpeakerModel, own: Float[Tensor, "states columns"]) -> Loan:
    """How everybody, and each rival, would sound where one speaker has the means `own`."""
    seeds, bank, dims = model.seeds, model.bank, model.seeds.means.shape[-1]
    _, units, positions = seeds.row_places()
    known = shared_units(model)[units].nonzero()[:, 0]
    sounds, spreads = seeds.all_means()[known, 0], seeds.log_variances[known, 0].exp()
    # A voice shifts all its sounds alike, and must be taken out before they are matched.
    shift = torch.zeros_like(own[0])
    for _ in range(_MATCHING_ROUNDS):
        fits = gaussian_log_densities((own - shift)[:, :dims], sounds[:, :dims], spreads)
        fits, nearest = fits.topk(min(_NEIGHBOURS, len(known)))
        weights = (fits / _TEMPERATURE).softmax(1)
        departures = own - _blend(weights, sounds[nearest])
        shift = departures.mean(0)
    seed_means, seed_variances = own - shift.lerp(departures, _VOICE_SHARE), _blend(weights, spreads[nearest])

    units, positions = units[known][nearest.cpu()], positions[known][nearest.cpu()]
    said = bank.enrolled[model.cohort][:, units]
    able = (said * weights.cpu()).sum(2).mean(1) > 0.5
    members, said = model.cohort[able], said[able]
    rows = (bank.first_rows[members][:, units] + positions) * said
    said = said.to(own.device)
    # Where a rival lacks a sound, the seed stands in.
    offsets = (bank.all_means(rows)[..., 0, :] - sounds[nearest]) * said[..., None]
    variances = bank.log_variances[rows, 0].exp().where(said[..., None], spreads[nearest])
    return Loan(seed_means, seed_variances, members, seed_means + _blend(weights, offsets), _blend(weights, variances))


def _blend(weights: Float[Tensor, "states neighbours"], values: Float[Tensor, "*rivals states neighbours n"]) -> Tensor:
    return (weights[..., None] * values).sum(-2)


@torch.no_grad()
def borrowed_model(model: SpeakerModel, graph: Graph, speaker: int) -> SpeakerModel:
    """A model of the graph's words alone, in which `speaker` alone is enrolled and the rest is on loan."""
    bank, description, units = model.bank, model.description, graph.units.unique()
    rows = bank.rows(torch.tensor([speaker]), Graph.chain(units.tolist(), bank.state_counts.tolist()))[0]
    own_means, own_variances = bank.all_means(rows)[:, 0], bank.log_variances[rows, 0].exp()
    loan = lend(model, own_means)

    def filled(means: Tensor, variances: Tensor) -> Bank:
        filled = bank.blank(torch.ones(len(means), len(units), dtype=torch.bool), bank.state_counts[units])
        filled.copy_rows(slice(None), bank, rows.repeat(len(means)))
        filled.set_gaussians(slice(None), means.flatten(0, 1)[:, None], variances.flatten(0, 1)[:, None])
        return filled

    rivals = (replace(description.voices[member], enrolled=False, competes=True) for member in loan.members.tolist())
    description = replace(
        description,
        voices=(replace(description.voices[speaker], enrolled=True, competes=False), *rivals),
        units=tuple(description.units[unit] for unit in units.tolist()),
    )
    borrowed = SpeakerModel(
        description,
        filled(loan.seed_means[None], loan.seed_variances[None]),
        filled(torch.cat([own_means[None], loan.means]), torch.cat([own_variances[None], loan.variances])),
        model.phones,
    )
    borrowed.compensation = model.compensation
    if isinstance(model.weights, LearnedWeights) and borrowed.weights:
        # Weights for each state or speaker don't carry over.
        shared = {name: each for name, each in model.weights.state_dict().items() if name in model.weights.SHARED}
        borrowed.weights.load_state_dict(shared, strict=False)
    return borrowed
