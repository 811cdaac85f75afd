"""Decoding through PyAV, for what phones and browsers record."""

from typing import IO

import av
import numpy as np

from sbhmm.audio.channels import to_mono
from sbhmm.audio.clip import Clip
from sbhmm.audio.span import Span, check_rate, check_size
from sbhmm.errors import InputError

# FFmpeg also reads playlists, which name other files and URLs. Allow only containers that hold their own audio,
# and no protocol with which to open anything more.
SELF_CONTAINED = {
    "format_whitelist": "mov,matroska,aac,amr,asf,wv,wav,w64,aiff,caf,au,nistsphere,flac,ogg,mp3",
    "protocol_whitelist": "none",
}


def decode_with_ffmpeg(file: IO[bytes], span: Span) -> Clip:
    """Decode the first audio stream. FFmpeg gets an open file, so it never takes the name for a URL."""
    try:
        container = av.open(file, mode="r", container_options=SELF_CONTAINED)
    except av.FFmpegError, OSError, ValueError:
        raise InputError("is not audio in a known format, or its header is damaged") from None
    with container:
        try:
            return _decode_stream(container, span)
        except av.FFmpegError as error:
            raise InputError(f"the audio is damaged or cut short ({error.strerror})") from None


def _decode_stream(container: av.container.InputContainer, span: Span) -> Clip:
    if not container.streams.audio:
        raise InputError("holds no audio stream")
    stream = container.streams.audio[0]
    codec = stream.codec_context
    if codec is None or not codec.channels:
        raise InputError("its sample encoding is not supported; convert it to 16-bit WAV or FLAC")
    rate, channels = codec.sample_rate, codec.channels
    check_rate(rate)
    if container.duration:
        check_size(len(span.overlap(container.duration * rate // av.time_base, rate)), rate, channels)

    # Decoding from the top is exact to the sample, which seeking is not.
    to_float = av.AudioResampler(format="flt")
    pieces, length = [np.zeros((0, channels), np.float32)], 0
    for frame in container.decode(stream):
        if (frame.sample_rate, frame.layout.nb_channels) != (rate, channels):
            raise InputError("its sample rate or channel count changes part-way through")
        offset, length = length, length + frame.samples
        wanted = span.overlap(length, rate)
        check_size(len(wanted), rate, channels)  # a browser's WebM states no duration
        if wanted:
            (converted,) = to_float.resample(frame)
            samples = converted.to_ndarray().reshape(-1, channels).astype(np.float32)
            pieces.append(samples[max(wanted.start - offset, 0) : wanted.stop - offset])
        if wanted.stop < length:
            break
    span.check_inside(length, rate)
    return Clip(to_mono(np.concatenate(pieces)), rate)
