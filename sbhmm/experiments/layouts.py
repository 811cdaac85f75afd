"""Which bands and which HMMs: sections 4.1 and 4.2 of the verification paper."""

from dataclasses import replace
from functools import partial

from sbhmm.evaluation import Trials
from sbhmm.experiments.lab import Lab, recombined
from sbhmm.experiments.measures import Measure, equal_error_rates, lowest, mean, with_resamples
from sbhmm.experiments.results import Chart, Claim, Result
from sbhmm.experiments.systems import FEATURES, Features, single_system
from sbhmm.features import Stream
from sbhmm.metrics import charts

SYSTEMS = {"Full band": 1, "2 bands": 2, "3 bands": 3, "4 bands": 4, "5 bands": 5}
TOPOLOGIES = {"2S4m": (2, 4), "4S2m": (4, 2), "2S6m": (2, 6), "8S1m": (8, 1)}


def band_layout(lab: Lab) -> Result:
    filterbank = lab.setup.verify.feature_settings()
    filters = {
        name: {
            band: Measure({"Filters": with_resamples(len(band.filters(filterbank.centres_hz)))})
            for band in single_system(lab.setup.verify, count).feature_settings().streams
        }
        for name, count in SYSTEMS.items()
    }
    return Result([Chart(partial(charts.layout, filterbank.corners_hz), "Frequency (Hz)", filters)])


def band_errors(lab: Lab) -> Result:
    def alone(count: int, kind: Features) -> dict[object, Measure]:
        bands = _each_band(lab, count, kind)
        return {band: equal_error_rates(trials) for band, trials in bands.items()}

    errors = {label: {name: alone(count, kind) for name, count in SYSTEMS.items()} for label, kind in FEATURES.items()}
    claims = []
    for label, systems in errors.items():
        first, second, third, fourth = systems["4 bands"].values()
        claims += [
            Claim(
                f"{label}: the upper two of four bands beat the lower two", mean([third, fourth]), mean([first, second])
            ),
            Claim(f"{label}: the third of four bands, in the middle, is best", third, lowest([first, second, fourth])),
        ]
    (full_band,), (_, upper) = errors["MFBO"]["Full band"].values(), errors["MFBO"]["2 bands"].values()
    claims.append(Claim("MFBO: the upper of two bands alone beats the full band", upper, full_band))
    return Result([Chart(charts.spans, "Frequency (Hz)", systems, label) for label, systems in errors.items()], claims)


def band_count(lab: Lab) -> Result:
    def averaged(count: int, kind: Features) -> Measure:
        return equal_error_rates(recombined([*_each_band(lab, count, kind).values()]))

    errors = {label: {count: averaged(count, kind) for count in SYSTEMS.values()} for label, kind in FEATURES.items()}
    claims = [
        Claim(f"{label}: five bands err more than the full band", own[1], own[5]) for label, own in errors.items()
    ]
    rise = {label: own[5] - own[1] for label, own in errors.items()}
    claims.append(Claim("That rise is steeper with MFCCs than with MFBOs", rise["MFBO"], rise["MFCC"]))
    return Result([Chart(charts.lines, "Number of bands", errors)], claims)


def topologies(lab: Lab) -> Result:
    def measured(count: int, states: int, mixtures: int) -> Measure:
        recipe = single_system(lab.setup.verify, count)
        return lab.errors(replace(recipe, training=replace(recipe.training, states=states, mixtures=mixtures)))

    errors = {
        system: {name: measured(SYSTEMS[system], *size) for name, size in TOPOLOGIES.items()}
        for system in ("Full band", "4 bands")
    }
    claims = [
        Claim(f"{system}: 4S2m is the best topology", own["4S2m"], lowest(own[name] for name in own if name != "4S2m"))
        for system, own in errors.items()
    ]
    return Result([Chart(charts.dots, "States and mixtures", errors)], claims)


def _each_band(lab: Lab, count: int, kind: Features) -> dict[Stream, Trials]:
    """With no help from the other bands, even in the seeds."""
    recipe = single_system(lab.setup.verify, count, kind)
    return lab.by_band(replace(recipe, training=replace(recipe.training, collective_seeds=False)))
