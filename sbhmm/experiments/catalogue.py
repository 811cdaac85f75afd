"""Every experiment: its name, where it comes from, and what it needs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from sbhmm.errors import InputError, require
from sbhmm.experiments import identification, layouts, merging, needs, noises, robustness
from sbhmm.experiments.lab import Lab
from sbhmm.experiments.results import Result


class Experiment(NamedTuple):
    source: str
    title: str
    run: Callable[[Lab], Result]
    needs: Sequence[Callable[[Lab], None]] = ()


def _verification(place: str, title: str, run: Callable[[Lab], Result], *more: Callable[[Lab], None]) -> Experiment:
    return Experiment(f"Verification paper, {place}", title, run, (needs.enrolled_phrases, *more))


def _picture(place: str, title: str, run: Callable[[Lab], Result], *more: Callable[[Lab], None]) -> Experiment:
    """One that trains nothing."""
    return _verification(place, title, run)._replace(needs=more)


def _identification(place: str, title: str, run: Callable[[Lab], Result], *more: Callable[[Lab], None]) -> Experiment:
    basics = needs.known_voices, needs.pronunciations, needs.wide_spectrum
    return Experiment(f"Identification paper, {place}", title, run, (*basics, *more))


EXPERIMENTS = {
    "band_layout": _picture("Figure 4", "Band systems over the filterbank", layouts.band_layout),
    "topologies": _verification("section 4.1", "HMM topologies", layouts.topologies),
    "band_errors": _verification("Figure 5", "Each band on its own", layouts.band_errors),
    "band_count": _verification("Figure 6", "The mean of independent bands", layouts.band_count),
    "merge_levels": _verification("Table 1", "Levels of merging", merging.merge_levels, needs.pronunciations),
    "merge_intervals": _verification("Figure 7", "Merging every few frames", merging.merge_intervals),
    "weightings": _verification("section 2.1", "Band weightings", robustness.weightings, needs.repeated_words),
    "burst_mfbo": _verification("Figure 8", "Bursts of noise, with MFBOs", robustness.burst_mfbo),
    "burst_mfcc": _verification("Figure 9", "Bursts of noise, with MFCCs", robustness.burst_mfcc),
    "narrow_band_spectra": _picture(
        "Figure 10", "Spectra of narrow-band noises", partial(noises.spectra, noises.narrow_band_noises)
    ),
    "narrow_band": _verification("Figure 11", "Narrow-band noise", robustness.narrow_band),
    "broad_band_spectra": _picture(
        "Figure 12", "Spectra of white and pink noise", partial(noises.spectra, noises.broad_band_noises)
    ),
    "broad_band": _verification("Figure 13", "White and pink noise", robustness.broad_band),
    "real_noise_spectra": _picture(
        "Figure 14", "Spectra of real noises", partial(noises.spectra, noises.real_noises), needs.recordings
    ),
    "real_noise": _verification(
        "Figure 15", "Four-word strings in real noise", robustness.real_noise, needs.recordings, needs.word_strings
    ),
    "two_bands": _identification("Figure 2", "Identification with two bands", identification.two_bands),
    "three_bands": _identification("Table 2", "Identification with three bands", identification.three_bands),
    "four_bands": _identification("Figure 3", "Identification with some of four bands", identification.four_bands),
    "band_search": _identification("future work", "A search for bands", identification.band_search, needs.spare_takes),
}


def require_known(names: Sequence[str]) -> None:
    for name in names:
        require(
            name in (*EXPERIMENTS, "all"), f"experiment={name} is unknown: choose from all, {', '.join(EXPERIMENTS)}"
        )


def plan(lab: Lab, names: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The experiments to run, and why `all` passes over the others. One asked for by name must be possible."""
    require_known(names)
    possible, skipped = [], {}
    for name in EXPERIMENTS if "all" in names else dict.fromkeys(names):
        try:
            for check in EXPERIMENTS[name].needs:
                lab.memory.recall(check.__name__, partial(check, lab))
            possible.append(name)
        except InputError as error:
            require(name not in names, f"experiment={name}: {error}")
            skipped[name] = str(error)
    return possible, skipped
