"""Features of the decoded clips of `words`, beside torchaudio's full-band `MFCC` called on each clip."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from timing import best_seconds, print_table
from torch import Tensor
from torchaudio.transforms import MFCC, Resample

from sbhmm.audio import Clip
from sbhmm.cli.recipes import load_recipe
from sbhmm.data import read_clips, read_manifest
from sbhmm.features import FeatureSettings, FrontEnd, extract
from sections import Options
from sections.corpora import manifest
from sections.findings import Finding, Target, rounded

# Every so many clips: they cover all speakers and words, and the rate is the same.
STRIDE = 3
MSBSA, SAME_FILTER = "Cepstra, all ten MSBSA streams", "Full-band `MFCC`, with sbhmm's resampling filter"
OURS = {
    MSBSA: ["recipe=paper"],
    "LP cepstra, two bands": ["recipe=paper", "task=identify"],
    "The default recipe's": [],
}
RESAMPLING = {
    SAME_FILTER: {"resampling_method": "sinc_interp_kaiser", "lowpass_filter_width": 32, "rolloff": 0.95, "beta": 7.0},
    "Full-band `MFCC`, with its shorter default filter": {},
}


def torchaudio(settings: FeatureSettings, clips: Sequence[Clip], resampling: dict) -> Callable[[], list[Tensor]]:
    """With our frames and filters, so that its answers can be checked. The clips' offsets are removed for free."""
    size, corners = settings.frame_length, settings.corners_hz
    framing = {"n_fft": size, "hop_length": settings.hop_length, "center": False, "n_mels": len(corners) - 2}
    window = {"window_fn": partial(torch.hamming_window, periodic=False)}
    mfcc = MFCC(settings.rate, sum(settings.stream_sizes) + 1, log_mels=True, melkwargs=framing | window)
    hz = np.fft.rfftfreq(size, 1 / settings.rate)
    triangles = [np.interp(hz, corners[first : first + 3], [0, 1, 0]) for first in range(len(corners) - 2)]
    mfcc.MelSpectrogram.mel_scale.fb = torch.tensor(np.stack(triangles, 1), dtype=torch.float32)
    resample = Resample(clips[0].rate, settings.rate, **resampling)
    # At this scale, the 1e-6 that it adds to each energy is our floor.
    waveforms = [torch.from_numpy(1e4 * (clip.samples - clip.samples.mean())) for clip in clips]
    return torch.inference_mode()(lambda: [mfcc(resample(each)) for each in waveforms])


def run(_: Options) -> Iterator[Finding]:
    clips = list(read_clips(read_manifest(manifest("words"))[::STRIDE]))
    full_band = load_recipe("recipe=paper", "bands=full").feature_settings()
    peers = {name: torchaudio(full_band, clips, resampling) for name, resampling in RESAMPLING.items()}
    # Its cosine transform is orthonormal, and ours is a mean over the filters.
    theirs = torch.cat(peers[SAME_FILTER](), 1)[1:].T / (2 * len(full_band.centres_hz)) ** 0.5
    torch.testing.assert_close(theirs, extract(FrontEnd(full_band), clips).features.values, rtol=0, atol=0.01)

    front_ends = {name: FrontEnd(load_recipe(*each).feature_settings()) for name, each in OURS.items()}
    ours = {name: partial(extract, front_end, clips) for name, front_end in front_ends.items()}
    seconds = {name: best_seconds(work) for name, work in (ours | peers).items()}
    audio = sum(clip.seconds for clip in clips)
    print(f"## Features\n\n{len(clips):,} decoded clips of `words`: {audio:.0f} s at {clips[0].rate} Hz.\n")
    rows = []
    for name, taken in seconds.items():
        library, lead = ("sbhmm", "") if name in ours else ("torchaudio", rounded(taken / seconds[MSBSA]))
        rows.append([library, name, rounded(audio / taken), lead])
    print_table(["Library", "Features", "× real time", "MSBSA's lead, times"], rows)
    for name in peers:
        yield Target(MSBSA, f"× torchaudio: {name}", "at least", 2), seconds[name] / seconds[MSBSA]
