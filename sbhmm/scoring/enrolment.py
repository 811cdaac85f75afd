"""Models for newcomers, made from the seeds with nobody else's touched."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from jaxtyping import Bool
from torch import Tensor

from sbhmm.errors import require
from sbhmm.estimation import (
    Alignment,
    CollectiveAdaptation,
    Examples,
    Takes,
    batch_takes,
    example_features,
    run_passes,
    schedule,
    speaker_estimator,
)
from sbhmm.features import Speech
from sbhmm.features.stored import StoredSpeech
from sbhmm.models import Bank, SpeakerModel, Voice
from sbhmm.models.roster import with_speakers
from sbhmm.scoring.borrowing import can_lend, lend, shared_units

_PILOT_PASSES: tuple[Alignment, ...] = ("flat", "hard", "hard", "hard", "hard")
# As relevances: a prior that counts for nothing, and one that no takes outweigh.
_FREE, _FIXED = 1e-3, 1e6


class Applicant(NamedTuple):
    """A voice, and which of the takes are theirs. With a `place`, it is one that the model has already."""

    voice: Voice
    takes: Sequence[int]
    place: int | None = None


@torch.no_grad()
def enrol(
    model: SpeakerModel, speech: Speech | StoredSpeech, texts: Sequence[str], applicants: Sequence[Applicant]
) -> SpeakerModel:
    """A model that also has the applicants, after those enrolled already. Words in a voice's `heard` are kept."""
    description = model.description
    units, examples = _examples(model, speech, texts, applicants)
    bank = model.bank.blank(examples.enrolled(len(applicants), description.task), examples.state_counts)
    graphs = examples.graphs() if description.task == "verify" else [model.graph("")] * len(examples.takes)
    batches = batch_takes(bank, examples.features, graphs, examples.speakers)

    seeded = _start_from_seeds(model, bank)
    if can_lend(model):
        shared = torch.zeros(len(units), dtype=torch.bool)
        shared[: len(description.units)] = shared_units(model)
        seeded = shared[bank.row_units()]
        if not seeded.all():
            _start_from_loans(model, bank, batches, ~seeded)
    else:
        unknown = ", ".join(repr(units[unit]) for unit in bank.row_units()[~seeded].unique().tolist())
        require(seeded.all(), f"the model has no word {unknown}, and no cohort's words to judge a new one by")
    passes = schedule(description.training.kmeans, description.training.baum_welch)
    run_passes(speaker_estimator(bank, description, pool_variances=False), batches, passes)

    heard, voices = examples.heard(units), []
    fresh = bank.enrolled.clone()
    for number, applicant in enumerate(applicants):
        voices.append(replace(applicant.voice, heard=heard[number] | applicant.voice.heard))
        fresh[number, [units.index(word) for word in applicant.voice.heard]] = False
    return with_speakers(model, bank.only(fresh), units, voices, [applicant.place for applicant in applicants])


def _examples(
    model: SpeakerModel, speech: Speech | StoredSpeech, texts: Sequence[str], applicants: Sequence[Applicant]
) -> tuple[list[str], Examples]:
    """The model's units and then any new words, and the takes in those units."""
    description = model.description
    speakers, takes = torch.tensor([(number, take) for number, each in enumerate(applicants) for take in each.takes]).T
    features = example_features(speech, description.features.deltas, model.compensation is not None, takes)
    verifying = description.task == "verify"
    transcripts = [texts[take].split() if verifying else description.units for take in takes.tolist()]
    state_counts = dict(zip(description.units, model.bank.state_counts.tolist(), strict=True))
    for word, count in description.training.state_counts(transcripts, features.lengths.tolist()).items():
        state_counts.setdefault(word, count)
    numbers = {unit: number for number, unit in enumerate(state_counts)}
    numbered = [tuple(numbers[word] for word in transcript) for transcript in transcripts]
    return list(state_counts), Examples(features, numbered, takes, speakers, torch.tensor(list(state_counts.values())))


def _start_from_seeds(model: SpeakerModel, bank: Bank) -> Bool[Tensor, " rows"]:
    """Copy in the seeds where there are any, and say where. For MAP, the variances are those within a voice."""
    seeds, seeded = model.seeds, bank.row_units() < len(model.seeds.state_counts)
    rows = bank.seed_rows()[seeded]
    bank.copy_rows(seeded, seeds, rows)
    if model.description.training.relevance:
        speakers, units, _ = model.bank.row_places()
        theirs = torch.isin(speakers, model.cohort) & (units < len(seeds.state_counts))
        variances, places = model.bank.log_variances[theirs].exp(), model.bank.seed_rows()[theirs].to(model.device)
        within = seeds.log_variances.exp().scatter_reduce(
            0, places[:, None, None].expand_as(variances), variances, "mean", include_self=False
        )
        bank.log_variances.data[seeded] = within[rows].log()
    return seeded


def _start_from_loans(model: SpeakerModel, bank: Bank, batches: Sequence[Takes], novel: Bool[Tensor, " rows"]) -> None:
    """Fit the `novel` states to the takes alone, and then put in their place the seeds that they would have had."""
    speakers, known = bank.row_places()[0], bank.only(bank.enrolled)
    bank.log_variances.data[novel] = model.bank.log_variances[
        torch.isin(model.bank.row_places()[0], model.cohort)
    ].mean(0)
    bank.stay_logits.data[novel] = model.seeds.stay_logits.mean(0)
    exponents = [stream.training_exponent for stream in model.description.features.streams]
    pilot = CollectiveAdaptation(bank, exponents, 0, _FREE, _FIXED, pool_variances=False)
    for alignment in _PILOT_PASSES:
        run_passes(pilot, batches, [alignment])
        # The words that have seeds hold the new ones in their places.
        bank.copy_rows(~novel, known, ~novel)
    for speaker in speakers[novel].unique():
        rows = novel & (speakers == speaker)
        loan = lend(model, bank.all_means(rows)[:, 0])
        variances = loan.variances.mean(0) if len(loan.members) else loan.seed_variances
        bank.set_gaussians(rows, loan.seed_means[:, None], variances[:, None])
