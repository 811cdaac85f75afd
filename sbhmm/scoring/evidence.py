"""When, and in which bands, a recording sounds like the claimed speaker."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from sbhmm.audio import Clip
from sbhmm.models import SpeakerModel
from sbhmm.scoring.reading import Reading, Spans, best_path


class Evidence(NamedTuple):
    """Nats in favour of the speaker, and each frame's start and end in seconds. Dropped frames leave gaps."""

    nats: Float[Tensor, "frames streams"]
    spans: Spans


def band_evidence(model: SpeakerModel, clip: Clip, phrase: str, speaker: int) -> Evidence:
    """How much better each frame fits the speaker's state on their best path than the seed's same state.

    It covers the frames that scoring does, but is not the score, which has transitions and a cohort too.
    """
    reading = Reading(model, clip, phrase, speaker)
    path = best_path(reading.graph, reading.stay_logits, reading.emissions[0].sum(-1))
    own, seed = reading.emissions[:, torch.arange(len(path)), path]
    return Evidence(own - seed, reading.spans)
