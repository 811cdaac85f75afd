"""Speaker-independent phone HMMs, from transcripts and a lexicon alone."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from sbhmm.data import Utterance
from sbhmm.errors import first_few, require
from sbhmm.estimation import CollectiveReestimation, batch_takes, flat_start, schedule, split_gaussians
from sbhmm.models import Bank, Graph, PhoneSet
from sbhmm.shelf import Shelf, chunks
from sbhmm.training.corpus import TrainingSet
from sbhmm.training.monitor import Monitor
from sbhmm.training.recipe import Recipe

_MIXTURES = 4
# Single Gaussians find the boundaries, and cost a quarter as much as the mixtures that then sharpen them.
_SINGLE_PASSES = schedule(kmeans=0, baum_welch=6)
_MIXTURE_PASSES = schedule(kmeans=3, baum_welch=0)


def needs_phones(recipe: Recipe) -> bool:
    if recipe.task == "identify":
        return bool(recipe.vowels)
    return recipe.scoring.merge == "phoneme" or bool(recipe.lexicon)


def phones_of(takes: Sequence[Utterance], recipe: Recipe) -> PhoneSet:
    """The lexicon, cut down to the takes' words."""
    lexicon, words = recipe.pronunciations(), sorted({word for take in takes for word in take.text.split()})
    require(words, "the corpus has no text to learn phones from: recipe=paper needs some transcribed rows")
    missing = first_few([repr(word) for word in words if word not in lexicon], ", ")
    source = f"{recipe.lexicon}: has" if recipe.lexicon else "give lexicon=FILE: the built-in lexicon of digits has"
    require(not missing, f"{source} no pronunciation for {missing}")
    phone_set = PhoneSet({word: lexicon[word] for word in words})
    return replace(phone_set, cepstra=min(phone_set.cepstra, len(recipe.feature_settings().centres_hz)))


def train_phones(data: TrainingSet, phone_set: PhoneSet, seed: int, monitor: Monitor) -> Bank:
    transcribed = [index for index, take in enumerate(data.takes) if take.text]
    energies, team = data.speech.log_energies, monitor.team
    features = Shelf.of(phone_set.features(energies.select(chunk)) for chunk in chunks(energies.lengths, transcribed))
    texts = [data.takes[index].text for index in transcribed]
    chains, graphs = (
        {text: make(text).folded() for text in set(texts)} for make in (phone_set.plain_graph, phone_set.graph)
    )

    everybody = torch.ones(1, len(phone_set.units), dtype=torch.bool)
    # A phone that only second pronunciations use starts from the average frame.
    average = Bank(everybody[:, :1], torch.tensor([1]), 1, [phone_set.cepstra]).to(team.device)
    flat_start(CollectiveReestimation(average), features, [Graph.chain([0], [1])] * len(texts), team)
    single = average.blank(everybody, torch.full((len(phone_set.units),), phone_set.states))
    single.means.data[:], single.log_variances.data[:] = average.means.data, average.log_variances.data
    flat_start(CollectiveReestimation(single), features, [chains[text] for text in texts], team)
    batches = batch_takes(single, features, [graphs[text] for text in texts], team=team)
    monitor.fit("phones", CollectiveReestimation(single), _SINGLE_PASSES, batches)
    bank = split_gaussians(single, _MIXTURES, torch.Generator().manual_seed(seed))
    monitor.fit("phone mixtures", CollectiveReestimation(bank), _MIXTURE_PASSES, batches)
    return bank
