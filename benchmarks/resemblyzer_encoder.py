"""Resemblyzer's embeddings, computed in batches. Its own `embed_utterance` runs the network on one clip at a time."""

from collections.abc import Sequence

import librosa
import numpy as np
import torch
from jaxtyping import Float
from resemblyzer import VoiceEncoder, hparams, normalize_volume, wav_to_mel_spectrogram
from torch import Tensor
from torch.nn.functional import normalize

from sbhmm.audio import Clip

# The defaults of `embed_utterance`.
WINDOWS_A_SECOND, MIN_COVERAGE = 1.3, 0.75
BATCH_WINDOWS = 64
WINDOW_SAMPLES = hparams.partials_n_frames * hparams.mel_window_step * hparams.sampling_rate // 1000


def preprocess(clip: Clip) -> np.ndarray:
    """`preprocess_wav`, with two changes that lower the peer's errors on these corpora.

    The voice detector is left out, as it can cut a whole word. A clip shorter than the encoder's window is repeated
    to fill it: padded with zeros, the network would answer after a second of silence.
    """
    samples = librosa.resample(clip.samples, orig_sr=clip.rate, target_sr=hparams.sampling_rate)
    samples = normalize_volume(samples, hparams.audio_norm_target_dBFS, increase_only=True)
    return np.resize(samples, max(len(samples), WINDOW_SAMPLES))


def windows(samples: np.ndarray) -> Float[Tensor, "windows frames mels"]:
    in_samples, in_frames = VoiceEncoder.compute_partial_slices(len(samples), WINDOWS_A_SECOND, MIN_COVERAGE)
    mels = wav_to_mel_spectrogram(np.pad(samples, (0, max(in_samples[-1].stop - len(samples), 0))))
    return torch.from_numpy(np.stack([mels[frames] for frames in in_frames]))


@torch.no_grad()
def embed(encoder: VoiceEncoder, clips: Sequence[Clip]) -> Float[Tensor, "clips dims"]:
    """Unit vectors. Every call checks its last one against `embed_utterance`."""
    waveforms = [preprocess(clip) for clip in clips]
    by_clip = [windows(each) for each in waveforms]
    partials = torch.cat([encoder(batch) for batch in torch.cat(by_clip).split(BATCH_WINDOWS)])
    embeddings = normalize(torch.stack([own.mean(0) for own in partials.split([len(each) for each in by_clip])]))
    expected = torch.from_numpy(encoder.embed_utterance(waveforms[-1]))
    torch.testing.assert_close(embeddings[-1], expected, rtol=0, atol=1e-4)
    return embeddings
