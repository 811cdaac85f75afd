"""Features of a corpus, a bounded amount of audio at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from sbhmm.audio import Clip
from sbhmm.data import Utterance
from sbhmm.features.front_end import FrontEnd
from sbhmm.padding import similar_lengths

# A batch's spectra stay in the processor's cache, and a chunk's clips take 32 MB.
_BATCH_SAMPLES = 400_000
_CHUNK_SAMPLES = 8_000_000


def read_in_chunks(utterances: Sequence[Utterance]) -> Iterator[tuple[range, list[Clip]]]:
    """Consecutive utterances' places in the list, and their audio."""
    clips: list[Clip] = []
    samples = 0
    for stop, utterance in enumerate(utterances, 1):
        clips.append(utterance.source.read())
        samples += len(clips[-1].samples)
        if samples >= _CHUNK_SAMPLES or stop == len(utterances):
            yield range(stop - len(clips), stop), clips
            clips, samples = [], 0


@torch.no_grad()
def extract(front_end: FrontEnd, clips: Sequence[Clip]) -> list[Float[Tensor, "frames dims"]]:
    """Each clip's features, computed in batches of one rate and similar lengths."""
    by_rate = defaultdict(list)
    for index, clip in enumerate(clips):
        by_rate[clip.rate].append(index)
    features: dict[int, Tensor] = {}
    for rate, indices in by_rate.items():
        for batch in similar_lengths([len(clips[index].samples) for index in indices], _BATCH_SAMPLES):
            members = [indices[place] for place in batch]
            lengths = [len(clips[index].samples) for index in members]
            waveforms = np.zeros((len(members), max(lengths)), np.float32)
            for row, index, length in zip(waveforms, members, lengths, strict=True):
                row[:length] = clips[index].samples
            values, counts = front_end(torch.from_numpy(waveforms), rate, torch.tensor(lengths))
            features |= {index: row[:count] for index, row, count in zip(members, values, counts.tolist(), strict=True)}
    return [features[index] for index in range(len(clips))]


def shortfall(clip: Clip, features: Float[Tensor, "frames dims"], frames_needed: int) -> str | None:
    """Why a clip has too little speech to use, if it has."""
    if len(features) < frames_needed:
        return f"too short: {clip.seconds:.3f} s gives {len(features)} frames, and it needs {frames_needed}"
    if clip.samples.min() == clip.samples.max():
        return "it is digital silence"
    if not np.isfinite(features.numpy()).all():
        return "its samples are far beyond full scale"
    return None
