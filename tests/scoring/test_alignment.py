import pytest
import torch

from sbhmm.data import Utterance
from sbhmm.features import Analysis, Bands, Speech
from sbhmm.features.stored import StoredSpeech
from sbhmm.models import Bank, Graph, PhoneSet
from sbhmm.ragged import Ragged
from sbhmm.scoring import align, align_phones
from sbhmm.training import Monitor
from sbhmm.training.corpus import TrainingSet
from sbhmm.training.phones import train_phones


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("looping", [False, True])
def test_alignment_finds_each_unit_even_when_it_repeats(looping):
    bank = Bank(torch.ones(1, 2).bool(), torch.tensor([2, 2]), 1, [1])
    bank.means.data[:, 0, 0] = 10 * torch.arange(4)
    states, texts = [[0, 0, 1, 0, 1, 1, 2, 3], [], [2, 2, 3], [2, 3, 3, 0, 1]], [[0, 0, 1], [0], [1], [1, 0]]
    features = Ragged.from_sequences([10 * torch.tensor(each).float()[:, None] for each in states])
    found = align(bank, features, [Graph.loop([0, 1], [2, 2]) if looping else Graph.chain(t, [2, 2]) for t in texts])
    segments, units, utterances = found.segments(features)
    assert segments.tolist() == [3, 3, 2, 3, 3, 2]
    assert (units.tolist(), utterances.tolist()) == ([0, 0, 1, 1, 1, 0], [0, 0, 0, 2, 3, 3])


def test_phones_learnt_from_a_flat_start_find_known_boundaries():
    phone_set = PhoneSet({"ab": (("A", "B"),), "bca": (("B", "C", "A"),), "c": (("C",),)})
    spectra = torch.cat([torch.full((1, 19), -8.0), 2 * torch.randn(3, 19)])
    texts, truths = ["ab", "bca", "c ab", "ab c", "c", "bca c"] * 6, []
    for index, text in enumerate(texts):
        phones = torch.tensor([0, *("_abc".index(letter) for letter in text.replace(" ", "")), 0])
        phones = phones[1:-1] if index % 5 == 0 else phones
        truths.append(phones.repeat_interleave(torch.randint(5, 12, phones.shape)))
    energies = Ragged.from_sequences([spectra[truth] + 0.5 * torch.randn(len(truth), 19) for truth in truths])
    takes = [Utterance("", "", text, "enroll", None) for text in texts]
    data = TrainingSet(takes, StoredSpeech.of([Speech(energies, energies)]), Analysis().resolve(Bands()), {})
    bank = train_phones(data, phone_set, 0, Monitor())
    louder = Ragged(energies.values + 5, energies.lengths)
    for claimed in (texts, [""] * len(texts)):
        assert (align_phones(phone_set, bank, louder, claimed).units == torch.cat(truths)).float().mean() > 0.97
