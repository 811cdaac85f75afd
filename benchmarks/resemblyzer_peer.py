"""Resemblyzer, a pretrained neural speaker encoder, on the trials and the noisy audio that sbhmm gets."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from unittest.mock import patch

import numpy as np
import torch
from figures import Results
from jaxtyping import Float
from protocols import SNR_DB, Protocol
from resemblyzer import VoiceEncoder
from resemblyzer_encoder import embed
from torch import Tensor
from torch.nn.functional import normalize

from sbhmm.audio import Noise
from sbhmm.data import Utterance
from sbhmm.evaluation import Condition, Trials
from sbhmm.features.extraction import read_in_chunks
from sbhmm.scoring.cohort import cohort_mean

Scores = Float[Tensor, "utterances speakers"]

# Synthetic noise only, but of two kinds that the tests have and at their SNR, which favours the peer.
NOISY_COPIES = [Condition(Noise(kind, seed=1), SNR_DB) for kind in ("pink", "white")]
UCN_COHORT = 2


def ucn(scores: Scores) -> Scores:
    return scores - cohort_mean(scores, scores, UCN_COHORT)


def t_norm(scores: Scores) -> Scores:
    """Leaving the claimed speaker out of the mean and deviation would put the trials in the same order."""
    return (scores - scores.mean(1, keepdim=True)) / scores.std(1, keepdim=True)


NORMALISATIONS: dict[str, Callable[[Scores], Scores]] = {"cosine": lambda scores: scores, "UCN": ucn, "T-norm": t_norm}


def embed_in_conditions(
    encoder: VoiceEncoder, utterances: Sequence[Utterance], conditions: Sequence[Condition]
) -> tuple[Float[Tensor, "conditions utterances dims"], list[str]]:
    """The embeddings, and the fingerprint of each utterance's clean audio."""
    chunks, fingerprints = [], []
    for places, clips in read_in_chunks(utterances, torch.device("cpu")):
        fingerprints += [clip.fingerprint() for clip in clips]
        ids = [utterances[place].id for place in places]
        heard = (
            [each.noise.apply(clip, name, each.snr_db) for clip, name in zip(clips, ids, strict=True)]
            for each in conditions
        )
        chunks.append(torch.stack([embed(encoder, noisy) for noisy in heard]))
    return torch.cat(chunks, 1), fingerprints


def load_encoder() -> VoiceEncoder:
    """Its own weights predate the zip format, the only one that torch loads safely. We run its code in any case."""
    with patch.dict(os.environ, TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1"):
        return VoiceEncoder("cpu", verbose=False)


def run_set_ups(protocol: Protocol) -> dict[str, Results]:
    """The trials of each way to enrol and to normalise. Every speaker must have enrolled every phrase."""
    encoder, conditions, utterances = load_encoder(), protocol.conditions(), protocol.utterances()
    takes, tests = ([each for each in utterances if each.split == split] for split in ("enroll", "test"))
    enrolled, take_prints = embed_in_conditions(encoder, takes, [Condition(), *NOISY_COPIES])
    heard, test_prints = embed_in_conditions(encoder, tests, list(conditions.values()))
    # As in `run_trials`, a test that repeats an enrolment take is no trial.
    repeats = torch.from_numpy(np.isin(test_prints, take_prints))

    def phrase(utterance: Utterance) -> str:
        return utterance.text if protocol.task == "verify" else ""

    speakers, phrases = sorted({take.speaker for take in takes}), sorted({phrase(take) for take in takes})
    places = defaultdict(list)
    for place, take in enumerate(takes):
        places[phrase(take), take.speaker].append(place)
    claimed = [phrases.index(phrase(test)) for test in tests]
    # No normalisation changes which speaker scores highest.
    normalisations = NORMALISATIONS if protocol.task == "verify" else {"cosine": NORMALISATIONS["cosine"]}

    set_ups: dict[str, Results] = {}
    for enrolment, embeddings in (("Clean takes", enrolled[0]), ("With noisy copies", enrolled.mean(0))):
        means = [torch.stack([embeddings[places[text, name]].mean(0) for name in speakers]) for text in phrases]
        cosines = torch.einsum("cud,usd->cus", heard, normalize(torch.stack(means), dim=-1)[claimed]).double()
        for method, normalise in normalisations.items():
            scores = [normalise(each).masked_fill(repeats[:, None], torch.nan).numpy() for each in cosines]
            set_ups[f"{enrolment}, {method}"] = {
                name: Trials(condition, speakers, tests, own)
                for (name, condition), own in zip(conditions.items(), scores, strict=True)
            }
    return set_ups
