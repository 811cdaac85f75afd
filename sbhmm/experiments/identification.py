"""The identification paper's splits of the spectrum, and the search that it leaves as future work."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, pairwise

from sbhmm.experiments.lab import Lab, recombined
from sbhmm.experiments.measures import IDENTIFIED, Measure, highest, identified, with_resamples
from sbhmm.experiments.results import Chart, Claim, Result
from sbhmm.features import Bands
from sbhmm.metrics import charts

# From and to, in kHz.
Span = tuple[float, float]

EDGES_KHZ = (0, 2, 4, 6, 8)
SPANS = [Bands(hz=(1000 * low, 1000 * high)) for low, high in combinations(EDGES_KHZ, 2)]
FULL_BAND, TWO_BANDS, QUARTERS = [(0, 8)], [(0, 2), (2, 8)], list(pairwise(EDGES_KHZ))
_FINALISTS = 5


def two_bands(lab: Lab) -> Result:
    percents, full_band = range(0, 101, 10), _accuracy(lab, FULL_BAND)
    at = {
        cut: {lower: _accuracy(lab, [(0, cut), (cut, 8)], [lower, 100 - lower]) for lower in percents}
        for cut in EDGES_KHZ[1:-1]
    }
    series = {f"Split at {cut} kHz": own for cut, own in at.items()} | {"Full band": dict.fromkeys(percents, full_band)}
    elsewhere, unequal = highest([*at[4].values(), *at[6].values()]), [at[2][each] for each in percents if each != 50]
    return Result(
        [Chart(partial(charts.stretched, charts.lines), "Weight of the lower band (%)", series)],
        [
            Claim("A split at 2 kHz with equal weights beats the full band", full_band, at[2][50]),
            Claim("That beats a split at 4 or 6 kHz with any weights", elsewhere, at[2][50]),
            Claim("Equal weights are the best for that split", highest(unequal), at[2][50]),
            Claim("A split at 4 or 6 kHz stays below the full band with any weights", elsewhere, full_band),
            *(
                Claim(
                    f"A split at {cut} kHz does best with less than half the weight on the lower band",
                    highest(at[cut][each] for each in percents if each >= 50),
                    highest(at[cut][each] for each in percents if each < 50),
                )
                for cut in (4, 6)
            ),
        ],
    )


def three_bands(lab: Lab) -> Result:
    splits = [list(pairwise((0, *cuts, 8))) for cuts in combinations(EDGES_KHZ[1:-1], 2)]
    accuracies = _accuracies(lab, [FULL_BAND, TWO_BANDS, *splits])
    _, two, narrow_middle, wide_middle, high_middle = accuracies.values()
    return Result(
        [Chart(charts.dots, "Bands (kHz)", {"Equal weights": accuracies})],
        [
            Claim("0–2, 2–6, 6–8 kHz is the best split in three", highest([narrow_middle, high_middle]), wide_middle),
            Claim("That beats the split at 2 kHz alone", two, wide_middle),
        ],
    )


def four_bands(lab: Lab) -> Result:
    subsets = [subset for size in range(1, 5) for subset in combinations(QUARTERS, size)]
    accuracies = _accuracies(lab, [*subsets, FULL_BAND])
    *fewer, all_four, full_band = accuracies.values()
    without = {band: _accuracy(lab, [each for each in QUARTERS if each != band]) for band in QUARTERS}
    return Result(
        [Chart(partial(charts.stretched, charts.dots), "Bands (kHz)", {"Equal weights": accuracies})],
        [
            Claim("All four bands beat any fewer", highest(fewer), all_four),
            Claim("All four beat the full band, if barely", full_band, all_four),
            Claim("All four do worse than the split at 2 kHz alone", all_four, _accuracy(lab, TWO_BANDS)),
            *(
                Claim(f"Dropping {_name([more])} kHz costs more than {_name([less])} kHz", without[more], without[less])
                for more, less in pairwise([(0, 2), (6, 8), (4, 6), (2, 4)])
            ),
        ],
    )


def band_search(lab: Lab) -> Result:
    """Enrolment takes alone choose. Only the winner is trained on them all, and meets the test takes."""
    candidates = lab.enrolment.search(lab.setup.identify)
    names = [_name((low / 1000, high / 1000) for low, high in pairwise(each.edges_hz)) for each in candidates]
    held_out = {
        name: Measure({IDENTIFIED: with_resamples(100 * each.accuracy)})
        for name, each in zip(names[:_FINALISTS], candidates, strict=False)
    }
    chosen = identified(lab.trials(candidates[0].applied_to(lab.setup.identify)))
    weights = ", ".join(f"{weight:.2f}" for weight in candidates[0].weights)
    tested = _accuracies(lab, [FULL_BAND, TWO_BANDS])
    return Result(
        [
            Chart(charts.dots, "Bands (kHz), from the lowest loss up", {"Own weights": held_out}, "Held-out enrolment"),
            Chart(charts.dots, "Bands (kHz)", {"Test": tested | {f"{names[0]} weighted {weights}": chosen}}, "Test"),
        ],
        [Claim(f"The bands found by search beat {name} kHz", other, chosen) for name, other in tested.items()],
    )


def _accuracy(lab: Lab, spans: Sequence[Span], weights: Sequence[float] | None = None) -> Measure:
    """Bands are trained and decoded apart, so one model of every span serves every split."""
    bands = lab.by_band(replace(lab.setup.identify, bands=Bands()), *SPANS)
    by_span = {(band.low_hz / 1000, band.high_hz / 1000): trials for band, trials in bands.items()}
    return identified(recombined([by_span[span] for span in spans], weights))


def _accuracies(lab: Lab, splits: Iterable[Sequence[Span]]) -> dict[str, Measure]:
    return {_name(spans): _accuracy(lab, spans) for spans in splits}


def _name(spans: Iterable[Span]) -> str:
    # With a hyphen, a spreadsheet would take 2-4 for a date.
    return ", ".join(f"{low:g}–{high:g}" for low, high in spans)
