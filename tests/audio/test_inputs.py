import io
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import torch

from sbhmm.audio import Clip, as_clip, find_audio, read_audio
from sbhmm.errors import InputError
from tests.audio.test_decoding import CHIRP, RATE, encode, write

STEREO = np.stack([CHIRP, CHIRP])
FORMS = {
    "mono": CHIRP,
    "one row": CHIRP[None],
    "one column": CHIRP[:, None],
    "channels first": STEREO,
    "channels last": STEREO.T,
    "opposite phase": np.stack([CHIRP, -CHIRP]),
    "float64": CHIRP.astype(np.float64),
    "int16": (CHIRP * 2**15).round().astype(np.int16),
    "big-endian int16": (CHIRP * 2**15).round().astype(">i2"),
    "int32": (STEREO * 2**31).astype(np.int32),
    "uint8": (CHIRP * 128 + 128).round().astype(np.uint8),
    "tensor": torch.tensor(STEREO, requires_grad=True),
    "int16 tensor": torch.tensor(STEREO.T * 2**15).short(),
    "bfloat16": torch.tensor(CHIRP).bfloat16(),
    "clip": Clip(CHIRP, RATE),
}


@pytest.mark.parametrize("form", FORMS)
def test_arrays_and_tensors(form):
    clip = as_clip(FORMS[form], RATE)
    assert (clip.rate, clip.samples.dtype, clip.samples.shape) == (RATE, "float32", CHIRP.shape)
    np.testing.assert_allclose(clip.samples, CHIRP, atol=2**-7 if form in ("uint8", "bfloat16") else 2**-15)
    assert not np.shares_memory(clip.samples, CHIRP)


def test_samples_have_the_fingerprint_of_their_file(tmp_path):
    path = write(tmp_path / "a.wav", FORMS["int16"])
    assert as_clip(FORMS["int16"], np.int64(RATE)).fingerprint() == as_clip(path).fingerprint()


@pytest.mark.parametrize(
    ("right", "expected"),
    [(0 * CHIRP, CHIRP / 2), (0 * CHIRP + 0.25, CHIRP / 2 + 0.125), (-CHIRP, CHIRP), (-CHIRP / 2, 0.75 * CHIRP)],
    ids=["dead", "dead with an offset", "opposite", "opposite and quieter"],
)
def test_faulty_stereo_files(tmp_path, right, expected):
    path = write(tmp_path / "a.wav", np.stack([CHIRP, right], 1), subtype="FLOAT")
    np.testing.assert_allclose(read_audio(path).samples, expected, atol=1e-6)


def test_opposite_phase_in_a_voice_memo(tmp_path):
    np.testing.assert_allclose(read_audio(encode(tmp_path / "a.m4a", "alac", -CHIRP)).samples, CHIRP, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("a.wav", "pcm_s16le", {}), ("a.m4a", "aac", {}), ("a.webm", "libopus", {"live": "1"})],
)
def test_bytes_open_files_and_streams(tmp_path, name, codec, options):
    path = encode(tmp_path / name, codec, **options)
    content, just_written = path.read_bytes(), io.BytesIO()
    just_written.write(content)
    with path.open("rb") as file:
        stream = SimpleNamespace(read=io.BytesIO(content).read)
        for audio in (str(path), content, bytearray(content), memoryview(content), file, just_written, stream):
            assert as_clip(audio).fingerprint() == read_audio(path).fingerprint()
        assert not file.closed


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        (CHIRP, None, r"array of shape \(48000,\): needs its sample rate"),
        (CHIRP, 44.1, "whole number of Hz"),
        (CHIRP, 16, "16 Hz is outside"),
        (torch.zeros(4, 1, 100), RATE, r"tensor of shape \(4, 1, 100\): give one recording"),
        (np.zeros((32, 100)), RATE, "if it is a batch"),
        (np.zeros((2, 7)), RATE, "too short to tell"),
        (np.zeros((2, 0)), RATE, "no samples"),
        (np.zeros(100, np.int64), RATE, "samples are int64"),
        (np.zeros(100, complex), RATE, "samples are complex128"),
        (np.array([0, np.nan]), RATE, "NaN"),
        (Clip(np.array([0, 1e300]), RATE), None, "the clip: holds NaN or infinite"),
        (Clip(CHIRP, RATE), 8000, "its own rate is 48000 Hz, not 8000"),
        (np.broadcast_to(np.int16(0), 2**40), RATE, "limit of 3600 s"),
        (torch.zeros(1).expand(2, 2**40), RATE, "limit of 3600 s"),
        ([0.0, 0.1], RATE, "the list: is not audio"),
        (b"", None, "empty"),
        (b"no sound here" * 50, None, "audio of 650 bytes: is not audio in a known format"),
        (io.StringIO("text"), None, '"rb"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_input_and_the_cause(audio, rate, cause):
    with pytest.raises(InputError, match=cause):
        as_clip(audio, rate)


def test_files_that_cannot_be_read(tmp_path):
    with (tmp_path / "a.wav").open("wb") as file, pytest.raises(InputError, match=r"a\.wav: the file is write-only"):
        as_clip(file)
    with pytest.raises(InputError, match=r"a\.wav: the file is closed"):
        as_clip(file)


def test_an_endless_stream(monkeypatch):
    monkeypatch.setattr("sbhmm.audio.decoding.MAX_STREAM_BYTES", 2**21)
    with pytest.raises(InputError, match="limit"):
        as_clip(SimpleNamespace(read=bytes))


def test_other_projects_files_read_the_same_from_bytes(corpora):
    for file in find_audio(corpora / "audio-formats"):
        if not file.stem.endswith(("36bit", "45bit", "53bit")):
            assert as_clip(file.read_bytes()).fingerprint() == read_audio(file).fingerprint(), file


def test_a_wav_header_written_before_its_length_was_known():
    file = io.BytesIO()
    soundfile.write(file, FORMS["int16"], RATE, format="WAV")
    content = bytearray(file.getvalue())
    content[4:8] = content[40:44] = b"\xff" * 4
    assert as_clip(content).seconds == 1
