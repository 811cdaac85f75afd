"""Models with other voices or words. The model that they are made from is left as it was."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import torch
from jaxtyping import Int
from torch import Tensor

from sbhmm.models.bank import Bank
from sbhmm.models.speaker_model import Description, SpeakerModel
from sbhmm.models.voices import Voice

# A bank, and the new place of each of its speakers and units: -1 for none.
_Part = tuple[Bank, Int[Tensor, " speakers"], Int[Tensor, " units"]]


def with_speakers(
    model: SpeakerModel, bank: Bank, units: Sequence[str], voices: Sequence[Voice], places: Sequence[int | None]
) -> SpeakerModel:
    """Add `bank`'s models, whose `units` begin with the model's own.

    Each of `voices` replaces the one at its place, and keeps any other units of theirs. With no place, it is new.
    """
    description = model.description
    roll, count, rows = list(description.voices), len(description.speakers), []
    for voice, place in zip(voices, places, strict=True):
        if place is None:
            roll.insert(count, voice)
            place, count = count, count + 1
        else:
            roll[place] = voice
        rows.append(place)
    moved = torch.arange(len(description.voices))
    moved[len(description.speakers) :] += len(roll) - len(moved)
    same = torch.arange(len(units))
    parts = [(model.bank, moved, same[: len(description.units)]), (bank, torch.tensor(rows), same)]
    return _rebuilt(model, replace(description, voices=tuple(roll), units=tuple(units)), parts)


def without_speaker(model: SpeakerModel, place: int) -> SpeakerModel:
    """Words that nobody else has go too, seeds and all: they were made from that voice alone."""
    description, enrolled = model.description, model.bank.enrolled
    others = torch.arange(len(enrolled)) != place
    orphans = enrolled[place] & ~enrolled[others].any(0) & (description.task == "verify")
    own = set(description.voices[place].fingerprints)
    takes = {fingerprint: name for fingerprint, name in description.origin.takes.items() if fingerprint not in own}
    return _only(model, replace(description, origin=replace(description.origin, takes=takes)), others, ~orphans)


def without_words(model: SpeakerModel, words: Collection[str]) -> SpeakerModel:
    kept = torch.tensor([unit not in words for unit in model.description.units])
    return _only(model, model.description, torch.ones(len(model.bank.enrolled), dtype=torch.bool), kept)


def _only(model: SpeakerModel, description: Description, speakers: Tensor, units: Tensor) -> SpeakerModel:
    def kept(items: Sequence, flags: Tensor) -> tuple:
        return tuple(item for item, flag in zip(items, flags.tolist(), strict=False) if flag)

    description = replace(
        description,
        voices=kept(description.voices, speakers),
        units=kept(description.units, units),
        band_errors=description.band_errors and kept(description.band_errors, units),
    )
    places = ((flags.cumsum(0) - 1).where(flags, -1) for flags in (speakers, units))
    return _rebuilt(model, description, [(model.bank, next(places), next(places))])


def _rebuilt(model: SpeakerModel, description: Description, parts: Sequence[_Part]) -> SpeakerModel:
    """The first part is the model's own bank."""
    _, speakers, units = parts[0]
    seeded = units[: len(model.seeds.state_counts)]
    seeds = _combined([(model.seeds, torch.tensor([0]), seeded)], 1, int((seeded >= 0).sum()))
    bank = _combined(parts, len(description.voices), len(description.units))
    rebuilt = SpeakerModel(description, seeds, bank, model.phones)
    rebuilt.compensation = model.compensation
    if model.weights and rebuilt.weights:
        rebuilt.weights.take_from(model.weights, speakers, seeded[model.seeds.row_units()] >= 0)
    return rebuilt


def _combined(parts: Sequence[_Part], speakers: int, units: int) -> Bank:
    """Where two parts have the same unit of the same speaker, the later wins."""
    # A spare row and column take what has no place.
    enrolled = torch.zeros(speakers + 1, units + 1, dtype=torch.bool)
    state_counts = torch.zeros(units + 1, dtype=torch.int64)
    for part, rows, columns in parts:
        own_rows, own_columns = part.enrolled.nonzero().T
        enrolled[rows[own_rows], columns[own_columns]], state_counts[columns] = True, part.state_counts
    bank = parts[0][0].blank(enrolled[:-1, :-1], state_counts[:-1])
    for part, rows, columns in parts:
        own_rows, own_columns, positions = part.row_places()
        kept = ((rows[own_rows] >= 0) & (columns[own_columns] >= 0)).nonzero()[:, 0]
        bank.copy_rows(bank.first_rows[rows[own_rows[kept]], columns[own_columns[kept]]] + positions[kept], part, kept)
    return bank
