import os
import struct
import wave

import av
import numpy as np
import pytest
import soundfile

from sbhmm.audio import Clip, find_audio, read_audio
from sbhmm.errors import InputError

RATE = 48_000
TIMES = np.arange(RATE) / RATE
CHIRP = (0.5 * np.sin(2 * np.pi * (200 + 400 * TIMES) * TIMES)).astype(np.float32)


def write(path, samples=CHIRP, rate=RATE, **options):
    soundfile.write(path, samples, rate, **options)
    return path


def encode(path, codec, right=0 * CHIRP, **options):
    """The chirp in the left channel and, by default, silence in the right."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=RATE, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.stack([CHIRP, right]), format="fltp", layout="stereo")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def assert_refused(path, cause, *span):
    with pytest.raises(InputError, match=cause) as caught:
        read_audio(path, *span)
    assert str(caught.value).startswith(f"{path}: ")
    assert "\n" not in str(caught.value)


def test_full_scale_is_one_and_channels_are_averaged(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((2, 2, 8000, 0, "NONE", ""))
        file.writeframes(struct.pack("<4h", -32768, -32768, 16384, 0))
    clip = read_audio(tmp_path / "a.wav")
    assert (clip.samples.tolist(), clip.samples.dtype, clip.rate, clip.seconds) == (
        [-1, 0.25],
        "float32",
        8000,
        1 / 4000,
    )


@pytest.mark.parametrize(("subtype", "tolerance"), [("PCM_24", 1e-6), ("PCM_U8", 0.01), ("ULAW", 0.02), ("DOUBLE", 0)])
def test_encodings(tmp_path, subtype, tolerance):
    np.testing.assert_allclose(read_audio(write(tmp_path / "a.wav", subtype=subtype)).samples, CHIRP, atol=tolerance)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("memo.m4a", "aac", {}), ("memo.m4a", "alac", {}), ("browser.webm", "libopus", {"live": "1"})],
)
def test_phone_and_browser_recordings(tmp_path, name, codec, options):
    clip = read_audio(encode(tmp_path / name, codec, **options))
    assert (clip.rate, clip.samples.dtype) == (RATE, "float32")
    assert clip.seconds == pytest.approx(1, abs=0.03)
    assert np.std(clip.samples[:RATE] - CHIRP / 2) < 0.02


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.m4a"])
def test_spans_tile_the_file(tmp_path, name):
    path = encode(tmp_path / name, "alac") if name == "a.m4a" else write(tmp_path / name)
    parts = [read_audio(path, *span).samples for span in [(None, 0.29), (0.29, 0.70001), (0.70001, None)]]
    assert len(parts[0]) == 13_920  # 0.29 * 48000 is 13919.999...
    np.testing.assert_array_equal(np.concatenate(parts), read_audio(path).samples)
    assert read_audio(path, 0.5, 1.005).seconds == 0.5
    assert_refused(path, "start 2 s is outside", 2, 3)
    assert_refused(path, "end 1.5 s is outside", 0, 1.5)


@pytest.mark.parametrize("span", [(-1, None), (0.5, 0.5), (0.5, 0.2), (None, 0), (np.nan, 1), (0, np.inf)])
def test_impossible_spans(tmp_path, span):
    assert_refused(write(tmp_path / "a.wav"), "start|end", *span)


@pytest.mark.parametrize("length", [0, 7, 8000])
def test_tiny_and_silent_clips_are_returned(tmp_path, length):
    assert read_audio(write(tmp_path / "a.wav", np.zeros(length))).samples.shape == (length,)


@pytest.mark.parametrize("name", ["a.wav", "a.m4a", "a.raw"])
def test_files_without_audio(tmp_path, name):
    assert_refused(tmp_path, "folder")
    assert_refused(tmp_path / name, "No such file")
    (tmp_path / name).touch()
    assert_refused(tmp_path / name, "empty")
    (tmp_path / name).write_text("no sound here\n" * 50)
    assert_refused(tmp_path / name, "not audio")


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_samples_must_be_finite(tmp_path, value):
    assert_refused(write(tmp_path / "a.wav", [0, value], subtype="FLOAT"), "NaN or infinite")


def test_truncated_flac(tmp_path):
    path = write(tmp_path / "a.flac")
    os.truncate(path, path.stat().st_size // 2)
    assert_refused(path, "damaged or cut short")


def flac_claiming(path, length):
    data = bytearray(write(path).read_bytes())
    data[22:26] = length.to_bytes(4)  # the sample count in STREAMINFO
    path.write_bytes(data)
    return path


def test_flac_streamed_without_a_length(tmp_path):
    np.testing.assert_allclose(read_audio(flac_claiming(tmp_path / "a.flac", 0)).samples, CHIRP, atol=1e-4)


def test_limits_are_applied_to_the_header(tmp_path):
    assert_refused(write(tmp_path / "a.wav", rate=10), "10 Hz")
    assert_refused(write(tmp_path / "a.wav", rate=2_000_000), "2000000 Hz")
    long = flac_claiming(tmp_path / "a.flac", 2**32 - 1)
    assert_refused(long, "limit of 3600 s")
    assert read_audio(long, 0, 0.1).seconds == 0.1


def test_limit_holds_where_no_duration_is_stated(tmp_path, monkeypatch):
    monkeypatch.setattr("sbhmm.audio.span.MAX_SECONDS", 0.5)
    assert_refused(encode(tmp_path / "a.webm", "libopus", live="1"), "limit")


def test_a_playlist_opens_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    part = write(tmp_path / "part.mp3")
    for name, text in {
        "list.m4a": "ffconcat version 1.0\nfile part.mp3\n",
        "list.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{part}\n#EXT-X-ENDLIST\n",
    }.items():
        (tmp_path / name).write_text(text)
        assert_refused(name, "not audio")


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no colon in a name")
@pytest.mark.parametrize("name", ["-", "concat:a.m4a", "Zoë (1).raw"])
@pytest.mark.parametrize("original", ["a.m4a", "a.wav"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name, original):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / original, "alac" if original == "a.m4a" else "pcm_s16le").rename(name)
    assert read_audio(name).seconds == 1


def test_fingerprint_follows_the_audio_not_the_file(tmp_path):
    pcm = (CHIRP * 2**15).astype(np.int16)
    wav, flac = (read_audio(write(tmp_path / name, pcm)) for name in ("a.wav", "b.flac"))
    assert wav.fingerprint() == flac.fingerprint()
    others = [Clip(wav.samples, 8000), Clip(wav.samples[::-1], RATE), Clip(wav.samples[:0], RATE)]
    assert len({clip.fingerprint() for clip in [wav, *others]}) == 4


def test_find_audio(tmp_path):
    (tmp_path / "a.wav").mkdir()
    for name in ("b.WAV", "a.wav/c.flac", "README.md", "._b.WAV"):
        (tmp_path / name).touch()
    assert find_audio(tmp_path) == [tmp_path / "a.wav/c.flac", tmp_path / "b.WAV"]


def test_other_projects_test_files(corpora):
    files = find_audio(corpora / "audio-formats")
    assert files
    for file in files:
        if file.stem.endswith(("36bit", "45bit", "53bit")):
            assert_refused(file, "encoding is not supported")
        else:
            assert read_audio(file).seconds > 0
