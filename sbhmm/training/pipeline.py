"""From a corpus and a recipe to a model."""

from collections.abc import Sequence
from dataclasses import replace

from sbhmm.data import Utterance
from sbhmm.errors import first_few, require
from sbhmm.models import Origin, SpeakerModel
from sbhmm.training.band_search import every_span, search_bands
from sbhmm.training.corpus import read_training_set, training_takes, usual_rate
from sbhmm.training.identification import find_phone_classes, train_identifier
from sbhmm.training.monitor import Monitor
from sbhmm.training.phones import needs_phones, phones_of
from sbhmm.training.recipe import Recipe
from sbhmm.training.verification import train_verifier


def train(utterances: Sequence[Utterance], recipe: Recipe, monitor: Monitor = Monitor()) -> SpeakerModel:
    """Train every speaker at once. `background` speakers compete but can't be claimed; `test` rows are not opened."""
    takes = training_takes(utterances)
    untranscribed = first_few([str(take.source) for take in takes if not take.text and recipe.task == "verify"])
    require(not untranscribed, f"{untranscribed}: no text, and verification needs the words spoken")
    if needs_phones(recipe):
        phones_of(takes, recipe)  # A missing word is refused before any audio is read.
    if recipe.features.follow_audio and (rate := usual_rate(takes)) < recipe.features.rate:
        recipe = replace(recipe, features=replace(recipe.features, rate=rate))

    settings = every_span(recipe) if recipe.bands.search else recipe.feature_settings()
    data = read_training_set(takes, settings, monitor.team)
    names = {fingerprint: str(take.source) for fingerprint, take in zip(data.fingerprints, takes, strict=True)}
    origin = Origin(recipe.recipe, recipe.bands.name, {}, recipe.seed, recipe.calibrate, names)
    if recipe.task == "verify":
        model = train_verifier(data, recipe, monitor)
    else:
        classes = find_phone_classes(data, recipe, monitor)
        if recipe.bands.search:
            recipe = search_bands(data, classes, recipe, monitor.within("search"))[0].applied_to(recipe)
            data = read_training_set(takes, recipe.feature_settings(), monitor.team)
        model = train_identifier(data, classes, recipe, monitor)
    model.description = replace(model.description, origin=origin)
    return model.cpu()
