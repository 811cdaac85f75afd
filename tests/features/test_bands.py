from itertools import pairwise
from math import ceil, nan

import numpy as np
import pytest
import scipy.fft
import torch
from torch.testing import assert_close

from sbhmm.errors import InputError
from sbhmm.features import Analysis, BandCepstra, Bands, band_basis

SSFCS = Bands((4,), supplement=True)
MSBSA = Bands((2, 3, 4), supplement=True)
CENTRES_OF_24 = [100.0 * filter_ for filter_ in range(1, 25)]


def streams(bands, **analysis):
    return Analysis(**analysis).resolve(bands).streams


def test_the_filterbank_is_davis_and_mermelsteins():
    settings = Analysis().resolve(Bands())
    octaves = [1149, 1320, 1516, 1741, 2000, 2297, 2639, 3031, 3482]
    assert settings.corners_hz == pytest.approx([*range(0, 1001, 100), *octaves, 4000], abs=0.5)
    assert (len(settings.centres_hz), settings.frame_length, settings.hop_length) == (19, 256, 128)


@pytest.mark.parametrize("size", range(1, 7))
def test_equal_bands_cover_the_filters_and_share_at_most_one(size):
    settings = Analysis().resolve(Bands((size,)))
    filters = [stream.filters(settings.centres_hz) for stream in settings.streams]
    assert [len(own) for own in filters] == [ceil(19 / size)] * size
    assert set().union(*filters) == set(range(19))
    assert all(above[0] - below[-1] in (0, 1) for below, above in pairwise(filters))
    assert {stream.coefficients for stream in settings.streams} == {tuple(p for p in range(1, 13) if size * p <= 12)}


@pytest.mark.parametrize(
    ("bands", "supplement"),
    [
        (SSFCS, (1, 2, 3, 5, 6, 7, 9, 10, 11)),
        (MSBSA, (1, 5, 7, 11)),
        (Bands((2, 3), supplement=True), (1, 5, 7, 11)),
        (Bands((3, 5), supplement=True), (1, 2, 4, 7, 8, 11)),
        (Bands((2, 3, 4), supplement=True, coefficients={2: (1, 5), 3: (1, 2, 3)}), (1, 5, 7, 11)),
        (Bands((4,), supplement=True, coefficients={4: (1,)}), (1, 2, 3, *range(5, 13))),
    ],
)
def test_the_supplement_is_what_no_band_stands_for(bands, supplement):
    last = streams(bands)[-1]
    assert (last.system, last.low_hz, last.high_hz, last.coefficients) == (1, 0, 4000, supplement)


@pytest.mark.parametrize(
    ("bands", "exponents"),
    [
        (Bands(), [1]),
        (Bands(supplement=True), [1]),
        (Bands((3,)), [1 / 3] * 3),
        (Bands(hz=(0, 1000, 4000)), [1 / 2] * 2),
        (SSFCS, [1 / 8] * 4 + [1 / 2]),
        (MSBSA, [1 / 12] * 2 + [1 / 18] * 3 + [1 / 24] * 4 + [1 / 2]),
        (Bands((2, 4), supplement=True, alpha=0.8, beta=(3, 1)), [0.3] * 2 + [0.05] * 4 + [0.2]),
    ],
)
def test_exponents_are_alpha_beta_over_bands_and_sum_to_one(bands, exponents):
    actual = [stream.exponent for stream in streams(bands)]
    assert actual == pytest.approx(exponents)
    assert sum(actual) == pytest.approx(1)


@pytest.mark.parametrize(
    ("weights", "factors"),
    [
        ({}, 1),
        ({"alpha": 0.9, "beta": (1, 2, 3)}, 1),
        ({"g": (1, 2, 3, 4)}, [1, 1, 2, 2, 2, 3, 3, 3, 3, 4]),
        ({"h": tuple(range(10))}, range(10)),
    ],
)
def test_training_exponents_count_the_full_band_as_a_system(weights, factors):
    actual = [stream.training_exponent for stream in streams(Bands((2, 3, 4), supplement=True, **weights))]
    assert actual == pytest.approx(np.array(factors) / (4 * np.array([2, 2, 3, 3, 3, 4, 4, 4, 4, 1])))


@pytest.mark.parametrize("size", [1, 5, 19])
def test_bases_are_scipys_transforms_over_the_number_of_filters(size):
    np.testing.assert_allclose(band_basis(size), scipy.fft.dct(np.eye(size)) / (2 * size), atol=1e-14)
    np.testing.assert_allclose(band_basis(size, "fourier"), scipy.fft.fft(np.eye(size)).real / size, atol=1e-14)


@pytest.mark.parametrize(("basis", "sign"), [("fourier", 1), ("dct", -1)], ids=["eq. 19", "eq. 20"])
@pytest.mark.parametrize("size", [2, 3, 4, 6])
def test_full_band_cepstra_at_multiples_of_the_band_count_are_means_over_bands(basis, sign, size):
    log_energies = torch.randn(7, 24, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    full, split = (
        BandCepstra(Bands((count,)).streams(CENTRES_OF_24, 2500, 12), CENTRES_OF_24, basis)(log_energies)
        for count in (1, size)
    )
    signs = sign ** torch.outer(torch.arange(size), torch.arange(1, 12 // size + 1))
    assert_close((signs * split.view(7, size, -1)).mean(1), full[:, size - 1 :: size])


@pytest.mark.parametrize(
    ("options", "analysis", "message"),
    [
        ({"hz": (0, 2000, 8000)}, {}, "8000 Hz is above the Nyquist frequency, 4000 Hz"),
        ({"hz": (0, 1010, 1100, 4000)}, {}, "band 1010-1100 Hz is too narrow"),
        ({"hz": (0, 1010, 1100, 4000)}, {"kind": "mfbo"}, "band 1010-1100 Hz is too narrow"),
        ({"hz": (0, 150, 4000)}, {}, "band 0-150 Hz is too narrow"),
        ({"systems": (4,), "coefficients": {4: (5,)}}, {}, "band 0-550 Hz is too narrow for c5"),
        ({"systems": (13,)}, {}, "band 0-250 Hz is too narrow"),
        ({"systems": (20,)}, {}, "only 19 filters"),
        ({}, {"order": 19}, "band 0-4000 Hz is too narrow for c19"),
        ({"systems": (4,), "supplement": True}, {"order": 19}, "band 0-4000 Hz is too narrow for c19"),
        ({"systems": (4,), "supplement": True}, {"kind": "mfbo"}, "supplement"),
        ({"systems": ()}, {}, "bands.systems"),
        ({"systems": (2, 2)}, {}, "bands.systems"),
        ({"hz": (0, 2000, 1000)}, {}, "bands.hz"),
        ({"hz": (0, nan)}, {}, "bands.hz"),
        ({"alpha": nan}, {}, "bands.alpha"),
        ({"beta": (1, 1)}, {}, "bands.beta"),
        ({"g": (0,)}, {}, "bands.g"),
        ({"systems": (2,), "h": (1, nan)}, {}, "bands.h"),
        ({"coefficients": {4: (1,)}}, {}, "system 4"),
        ({}, {"rate": 8}, "features.rate"),
        ({}, {"frame_ms": 0.032}, "features.frame_ms"),
    ],
)
def test_bad_settings_are_refused_by_name(options, analysis, message):
    with pytest.raises(InputError, match=message):
        streams(Bands(**options), **analysis)


def test_a_higher_rate_admits_higher_edges():
    assert list(map(str, streams(Bands(hz=(0, 2000, 8000)), rate=16_000))) == ["0-2000 Hz", "2000-8000 Hz"]
