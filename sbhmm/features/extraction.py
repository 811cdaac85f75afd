"""Features of a corpus, a bounded amount of audio at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from sbhmm.audio import Clip
from sbhmm.data import Utterance, read_clips
from sbhmm.features.front_end import FrontEnd, Speech
from sbhmm.placement import batch_scale, sent
from sbhmm.ragged import similar_lengths

# A batch's spectra stay in the processor's cache, and a chunk's clips take 8 MB.
_BATCH_SAMPLES = 400_000
_CHUNK_SAMPLES = 2_000_000
# So many make a chunk for a GPU, at most: the clips are in the host's memory.
_MOST_CHUNKS = 16
# Unscaled 32-bit samples pass. Much more would overflow a float32 power spectrum.
_LOUDEST = 1e10


def read_in_chunks(utterances: Sequence[Utterance], device: torch.device) -> Iterator[tuple[range, list[Clip]]]:
    """Consecutive utterances' places in the list, and their audio: as much as suits the device."""
    clips: list[Clip] = []
    samples, most = 0, _CHUNK_SAMPLES * min(batch_scale(device), _MOST_CHUNKS)
    for stop, clip in enumerate(read_clips(utterances), 1):
        clips.append(clip)
        samples += len(clips[-1].samples)
        if samples >= most or stop == len(utterances):
            yield range(stop - len(clips), stop), clips
            clips, samples = [], 0


@torch.no_grad()
def extract(front_end: FrontEnd, clips: Sequence[Clip]) -> Speech:
    """Each clip's features, computed on the front end's device in batches of one rate and similar lengths."""
    by_rate, budget = defaultdict(list), _BATCH_SAMPLES * batch_scale(front_end.device)
    for index, clip in enumerate(clips):
        by_rate[clip.rate].append(index)
    parts, order = [], []
    for rate, indices in by_rate.items():
        for batch in similar_lengths([len(clips[index].samples) for index in indices], budget):
            members = [indices[place] for place in batch]
            lengths = [len(clips[index].samples) for index in members]
            waveforms = np.zeros((len(members), max(lengths)), np.float32)
            for row, index, length in zip(waveforms, members, lengths, strict=True):
                row[:length] = clips[index].samples
            waveforms.clip(-_LOUDEST, _LOUDEST, out=waveforms)
            parts.append(
                front_end.speech(sent(torch.from_numpy(waveforms), front_end.device), rate, torch.tensor(lengths))
            )
            order += members
    return Speech.join(parts).select(torch.tensor(order).argsort())


def shortfall(clip: Clip, frames: int, frames_needed: int) -> str | None:
    """Why a clip has too little speech to use, if it has."""
    if frames < frames_needed:
        return f"too short: {clip.seconds:.3f} s gives {frames} frames, and it needs {frames_needed}"
    lowest, highest = clip.samples.min(), clip.samples.max()
    if lowest == highest:
        return "it is digital silence"
    if max(-lowest, highest) > _LOUDEST:
        return f"it is not sound: its samples reach {max(-lowest, highest):.0e} times full scale"
    return None
