import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile

import sbhmm
from sbhmm.audio import NOISE_KINDS, Clip, Noise
from sbhmm.errors import InputError

ADDITIVE = [kind for kind in NOISE_KINDS if kind not in ("none", "eq")]


def tone(length, rate=16000, hz=440):
    return Clip((0.1 * np.cos(2 * np.pi * hz / rate * np.arange(length))).astype(np.float32), rate)


def added(noise, clip, utterance_id="a", snr_db=0):
    return noise.apply(clip, utterance_id, snr_db).samples.astype(float) - clip.samples


def density_db(samples, rate, low, high):
    power = np.abs(np.fft.rfft(samples * np.hanning(len(samples)))) ** 2
    hz = np.fft.rfftfreq(len(samples), 1 / rate)
    return 10 * np.log10(power[(low < hz) & (hz < high)].mean())


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noise")
    (folder / "README.txt").write_text("Two hums.")
    (folder / "more").mkdir()
    soundfile.write(folder / "long.wav", tone(88200, 44100, hz=1000).samples, 44100)
    soundfile.write(folder / "more/short.flac", tone(800, 8000, hz=2000).samples, 8000)
    return folder


@pytest.mark.parametrize("kind", ADDITIVE)
@pytest.mark.parametrize("length", [1, 7, 10_007])
def test_snr_is_exact_and_only_rescales(kind, length, recordings):
    noise, clip = Noise(kind, path=recordings), tone(length)
    loud, quiet = added(noise, clip, snr_db=-5), added(noise, clip, snr_db=15)
    assert noise.has_snr
    assert 10 * np.log10(np.mean(clip.samples**2) / np.mean(quiet**2)) == pytest.approx(15, abs=1e-3)
    np.testing.assert_allclose(loud, 10 * quiet, atol=1e-6)


@pytest.mark.parametrize("kind", [*ADDITIVE, "eq"])
def test_depends_only_on_seed_and_id(kind, recordings):
    clip, ids = tone(4000), [f"Zoë {number}" for number in range(8)]

    def heard(seed, ids):
        noise = Noise(kind, seed, recordings)
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(lambda name: noise.apply(clip, name, 5).fingerprint(), ids))

    assert heard(0, ids) == heard(0, ids[::-1])[::-1] != heard(1, ids)
    assert len(set(heard(0, ids))) > 4


def test_another_process_hears_the_same():
    code = "print(Noise('pink', 3).apply(Clip(np.ones(99, 'f'), 8000), 'a', 0).fingerprint())"
    printed = subprocess.check_output(
        [sys.executable, "-c", f"import numpy as np; from sbhmm.audio import Clip, Noise; {code}"],
        cwd=Path(sbhmm.__file__).parents[1],
        env=os.environ | {"PYTHONHASHSEED": "random"},
        text=True,
    )
    assert printed.strip() == Noise("pink", 3).apply(Clip(np.ones(99, "f"), 8000), "a", 0).fingerprint()


@pytest.mark.parametrize("kind", NOISE_KINDS)
@pytest.mark.parametrize("length", [0, 100])
def test_silence_stays_silent(kind, length, recordings):
    noisy = Noise(kind, path=recordings).apply(Clip(np.zeros(length, np.float32), 8000), "a", 0)
    assert noisy.samples.tolist() == [0] * length


def test_white_is_flat():
    noise = added(Noise("white"), tone(160_000))
    assert np.ptp([density_db(noise, 16000, low, low + 1000) for low in range(0, 8000, 1000)]) < 0.5


def test_pink_falls_3_db_an_octave_above_50_hz():
    noise = added(Noise("pink"), tone(800_000, 8000))
    octaves = [density_db(noise, 8000, low, 2 * low) for low in (50, 100, 200, 400, 800, 1600)]
    np.testing.assert_allclose(np.diff(octaves), -3.01, atol=0.4)
    assert density_db(noise, 8000, 0, 25) == pytest.approx(density_db(noise, 8000, 25, 50), abs=0.5)


@pytest.mark.parametrize("rate", [8000, 16000])
@pytest.mark.parametrize(
    ("kind", "low", "high"),
    [("fwn1", 0, 500), ("fwn2", 500, 1000), ("fwn3", 1000, 2000), ("fwn4", 2000, 4000), ("burst", 0, 600)],
)
def test_bands_stand_30_db_above_the_rest(kind, low, high, rate):
    noise = np.trim_zeros(added(Noise(kind), tone(30 * rate, rate)))
    inside = density_db(noise, rate, low, high)
    for edge in range(0, rate // 2, 100):
        expected = 0 if low <= edge < high else -30
        assert density_db(noise, rate, edge + 5, edge + 95) - inside == pytest.approx(expected, abs=1)


def test_a_burst_covers_a_random_third():
    bursts = [np.flatnonzero(added(Noise("burst"), tone(9000), str(number))) for number in range(20)]
    assert {burst[-1] - burst[0] + 1 for burst in bursts} == {3000}
    assert np.ptp([burst[0] for burst in bursts]) > 4000


def test_eq_is_three_cosines_on_the_mel_scale():
    impulse = Clip(np.eye(1, 2000, 1000, dtype=np.float32)[0], 16000)
    responses = np.array([Noise("eq").apply(impulse, str(number)).samples for number in range(300)])
    gains_db = 20 * np.log10(np.abs(np.fft.rfft(responses))).T
    mel = 2595 * np.log10(1 + np.linspace(0, 8000, 1001) / 700)
    basis = np.cos(np.pi * np.outer(mel / mel[-1], [1, 2, 3]))
    weights = np.linalg.lstsq(basis, gains_db)[0]
    np.testing.assert_allclose(basis @ weights, gains_db, atol=0.01)
    np.testing.assert_allclose(weights.std(axis=1), 3, atol=0.4)
    np.testing.assert_allclose(weights.mean(axis=1), 0, atol=0.6)


def test_eq_does_not_wrap_round():
    last_sample = Clip(np.eye(1, 4096, 4095, dtype=np.float32)[0], 16000)
    assert np.abs(Noise("eq").apply(last_sample, "a").samples[:2000]).max() < 1e-6


def test_kinds_without_an_snr():
    clip = tone(10)
    assert Noise("none").apply(clip, "a") is clip
    assert not Noise("none").has_snr
    assert not Noise("eq").has_snr


def test_recordings_are_all_used_resampled_and_looped(recordings):
    noise = Noise("files", path=recordings)
    draws = [added(noise, tone(16000), str(number)) for number in range(12)]
    assert {np.abs(np.fft.rfft(draw)).argmax() for draw in draws} == {1000, 2000}
    assert all(draw[-2000:].std() == pytest.approx(draw.std(), rel=0.1) for draw in draws)


def test_a_silent_stretch_is_never_drawn(tmp_path):
    soundfile.write(tmp_path / "click.wav", np.eye(1, 50_000, 49_990)[0] / 2, 16000)
    noise, clip = Noise("files", path=tmp_path / "click.wav"), tone(500)
    for number in range(10):
        assert np.mean(added(noise, clip, str(number)) ** 2) == pytest.approx(np.mean(clip.samples**2), rel=1e-4)


def test_bad_settings(tmp_path):
    with pytest.raises(InputError, match=r"noise=brown.*pink"):
        Noise("brown")
    with pytest.raises(InputError, match=r"noise\.path"):
        Noise("files")
    with pytest.raises(InputError, match="no audio files"):
        Noise("files", path=tmp_path)
    soundfile.write(tmp_path / "hush.wav", np.zeros(100), 8000)
    with pytest.raises(InputError, match=r"hush\.wav: is silent"):
        Noise("files", path=tmp_path)
    for snr_db in (None, np.nan, -np.inf):
        with pytest.raises(InputError, match="snr=DB"):
            Noise("white").apply(tone(10), "a", snr_db)
