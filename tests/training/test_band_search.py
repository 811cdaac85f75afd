import pytest
import torch

from sbhmm.cli.recipes import load_recipe
from sbhmm.data import Utterance
from sbhmm.features import Speech
from sbhmm.features.stored import StoredSpeech
from sbhmm.ragged import Ragged
from sbhmm.scoring import Segments
from sbhmm.training.band_search import every_span, search_bands
from sbhmm.training.corpus import TrainingSet
from sbhmm.training.identification import PhoneClasses


@pytest.mark.parametrize(
    ("telling", "edges", "band"), [((0, 1000), (0, 1000, 8000), 0), ((4000, 8000), (0, 4000, 8000), 1)]
)
def test_the_search_finds_the_one_span_that_tells_speakers_apart(telling, edges, band):
    torch.manual_seed(0)
    options = "bands=search", "bands.hz=[0,1000,4000,8000]", "bands.search=2", "training.mixtures=1"
    recipe = load_recipe("recipe=paper", "task=identify", *options)
    settings = every_span(recipe)
    dims = torch.tensor([(s.low_hz, s.high_hz) == telling for s in settings.streams for _ in s.coefficients])
    takes = [Utterance("", str(number % 4), "", "enroll", None) for number in range(36)]
    voices = 0.5 * torch.randn(4, len(dims)) * dims
    features = Ragged.from_sequences([voices[int(take.speaker)] + torch.randn(20, len(dims)) for take in takes])
    classes = PhoneClasses(("a",), Segments(features.lengths, torch.zeros(36, dtype=torch.int64), torch.arange(36)))
    best, *others = search_bands(
        TrainingSet(takes, StoredSpeech.of([Speech(features, features)]), settings, [""] * len(takes)), classes, recipe
    )
    assert (best.edges_hz, best.accuracy, len(others)) == (edges, 1, 2)
    assert best.weights[band] > 0.8
    assert all(other.accuracy < 0.7 for other in others)
