"""Verification in noise: sections 4.4 and 4.5 of the verification paper."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sbhmm.errors import require
from sbhmm.experiments.lab import Lab
from sbhmm.experiments.listening import CLEAN, Interference
from sbhmm.experiments.measures import ZERO, Measure, lowest, mean
from sbhmm.experiments.noises import SNR, broad_band_noises, narrow_band_noises, real_noises, spectrum
from sbhmm.experiments.results import Chart, Claim, Result
from sbhmm.experiments.strings import choose_strings, joined_takes, single_words
from sbhmm.experiments.systems import baselines, finalists, scored, single_system, with_dbsw
from sbhmm.metrics import charts
from sbhmm.training import Recipe

_BURST_SNR = "SNR in bursts of 0-600 Hz noise (dB)"
WEIGHTINGS: dict[str, dict[str, Any]] = {
    "Equal": {},
    "A priori, linear": {"weighting": "linear"},
    "A priori, non-linear": {"weighting": "nonlinear"},
    "SNR, leading frames": {"weighting": "snr", "noise_estimator": "leading"},
    "SNR, histogram": {"weighting": "snr", "noise_estimator": "histogram"},
    "DBSW, near utterance": {"normalisation": "dbsw", "competitors": "utterance"},
    "DBSW, near target": {"normalisation": "dbsw", "competitors": "target"},
    "DBSW, independent": {"normalisation": "dbsw", "competitors": "independent"},
}


def burst_mfbo(lab: Lab) -> Result:
    errors = _in_noise(lab, baselines(lab.setup.verify, "mfbo"), _bursts(lab))
    overall = _over_noises(errors)
    others = (measure for name, measure in overall.items() if name != "SB+DBSW")
    return Result(
        [Chart(charts.lines, _BURST_SNR, errors)],
        [
            Claim("SB+DBSW is the best of the four systems", overall["SB+DBSW"], lowest(others)),
            Claim("SB+DBSW loses less than FB as the SNR falls", _decline(errors["SB+DBSW"]), _decline(errors["FB"])),
            _beats(overall, "FB+UCN", "FB"),
            _beats(overall, "SB+SNRW", "FB"),
        ],
    )


def burst_mfcc(lab: Lab) -> Result:
    recipe = lab.setup.verify
    systems = baselines(recipe, "mfcc") | {
        "SSFCS": with_dbsw(single_system(recipe, 4, supplement=True)),
        "MSBSA": with_dbsw(recipe),
    }
    errors = _in_noise(lab, systems, _bursts(lab))
    if disjoint := lab.setup.disjoint:
        errors |= _in_noise(lab, {"MSBSA, disjoint": with_dbsw(replace(recipe, bands=disjoint))}, _bursts(lab))
    overall, mfbo = _over_noises(errors), _over_noises(_in_noise(lab, baselines(recipe, "mfbo"), _bursts(lab)))
    others = (overall[name] for name in systems if name != "MSBSA")
    return Result(
        [Chart(charts.lines, _BURST_SNR, errors)],
        [
            *(Claim(f"{name}: MFCCs beat MFBOs", overall[name], mfbo[name]) for name in ("FB+UCN", "SB+DBSW")),
            Claim("SB+DBSW loses less than FB as the SNR falls", _decline(errors["SB+DBSW"]), _decline(errors["FB"])),
            _beats(overall, "FB+UCN", "SB+DBSW"),
            _beats(overall, "SSFCS", "FB+UCN"),
            _beats(overall, "MSBSA", "SSFCS"),
            Claim("MSBSA is the best of the six systems", overall["MSBSA"], lowest(others)),
        ],
    )


def narrow_band(lab: Lab) -> Result:
    errors = _in_noise(lab, finalists(lab.setup.verify), narrow_band_noises(lab))
    low, high = (mean(own[noise] for own in errors.values()) for noise in ("FWN1", "FWN4"))
    return Result(
        [Chart(charts.dots, f"Noise at {lab.setup.snr_db:g} dB", errors)],
        [
            Claim("Noise at 2-4 kHz (FWN4) hurts more than noise below 500 Hz (FWN1)", low, high),
            *_msbsa_leads(errors),
            Claim("MSBSA gains more in FWN1 than in FWN4", _gains(errors)["FWN4"], _gains(errors)["FWN1"]),
        ],
    )


def broad_band(lab: Lab) -> Result:
    errors = _in_noise(lab, finalists(lab.setup.verify), broad_band_noises(lab))
    pink, white = (mean(own[noise] for own in errors.values()) for noise in ("pink", "white"))
    return Result(
        [Chart(charts.dots, f"Noise at {lab.setup.snr_db:g} dB", errors)],
        [
            Claim("White noise hurts more than pink", pink, white),
            *_msbsa_leads(errors),
            Claim("MSBSA gains more in pink noise than in white", _gains(errors)["white"], _gains(errors)["pink"]),
        ],
    )


def real_noise(lab: Lab) -> Result:
    strings = choose_strings(single_words(lab.listening.tests), lab.setup.verify.seed)
    labs = [lab.testing(takes) for string in strings if (takes := joined_takes(lab, string))]
    require(labs, f"nobody has test takes of every word in {strings[0]!r}")
    noises = real_noises(lab)
    errors = {
        system: {name: mean(each.errors(recipe, noise) for each in labs) for name, noise in noises.items()}
        for system, recipe in finalists(lab.setup.verify).items()
    }
    overall, gains = _over_noises(errors), _gains(errors)
    claims = [
        Claim("MSBSA beats FB+UCN over all the noises", overall["MSBSA"], overall["FB+UCN"]),
        Claim("MSBSA beats FB+UCN in each noise: its least gain is above zero", ZERO, lowest(gains.values())),
    ]
    if half := len(noises) // 2:
        ranked = [gains[name] for name in sorted(noises, key=lambda name: _treble_snr(lab, noises[name]))]
        text = "MSBSA gains more in the half of the noises that best spare high frequencies"
        claims.append(Claim(text, mean(ranked[:half]), mean(ranked[half:])))
    return Result(
        [Chart(charts.dots_and_means, f"Noise at {lab.setup.snr_db:g} dB", errors, " / ".join(strings))], claims
    )


def weightings(lab: Lab) -> Result:
    systems = {name: scored(single_system(lab.setup.verify, 4), **changes) for name, changes in WEIGHTINGS.items()}
    noises = {f"{kind}, {lab.setup.snr_db:g} dB": Interference(kind, lab.setup.snr_db) for kind in ("burst", "fwn1")}
    overall = _over_noises(_in_noise(lab, systems, noises))
    errors = {
        label: {name: lab.errors(recipe, noise) for name, recipe in systems.items()}
        for label, noise in ({"clean": CLEAN} | noises).items()
    }
    dbsw = overall["DBSW, near utterance"]
    return Result(
        [Chart(charts.dots, "Weighting of four bands", errors)],
        [
            Claim("In noise, SNR weights beat equal ones", overall["SNR, leading frames"], overall["Equal"]),
            Claim(
                "In noise, DBSW beats every weighting that has no competitors",
                dbsw,
                lowest(measure for name, measure in overall.items() if not name.startswith("DBSW")),
            ),
            Claim(
                "In noise, competitors near the utterance are the best kind",
                dbsw,
                lowest([overall["DBSW, near target"], overall["DBSW, independent"]]),
            ),
        ],
    )


def _bursts(lab: Lab) -> dict[float, Interference]:
    return {snr_db: Interference("burst", snr_db) for snr_db in lab.setup.burst_snrs_db}


def _in_noise[Label](
    lab: Lab, systems: Mapping[str, Recipe], noises: Mapping[Label, Interference]
) -> dict[str, dict[Label, Measure]]:
    return {name: {x: lab.errors(recipe, noise) for x, noise in noises.items()} for name, recipe in systems.items()}


def _over_noises[Label](errors: Mapping[str, Mapping[Label, Measure]]) -> dict[str, Measure]:
    return {name: mean(own.values()) for name, own in errors.items()}


def _decline(by_snr: Mapping[float, Measure]) -> Measure:
    return by_snr[min(by_snr)] - by_snr[max(by_snr)]


def _gains(errors: Mapping[str, Mapping[str, Measure]]) -> dict[str, Measure]:
    return {noise: baseline - errors["MSBSA"][noise] for noise, baseline in errors["FB+UCN"].items()}


def _beats(errors: Mapping[str, Measure], better: str, worse: str) -> Claim:
    return Claim(f"{better} beats {worse}", errors[better], errors[worse])


def _msbsa_leads(errors: Mapping[str, Mapping[str, Measure]]) -> list[Claim]:
    return [
        Claim(f"MSBSA beats FB+UCN in {noise} noise", errors["MSBSA"][noise], baseline)
        for noise, baseline in errors["FB+UCN"].items()
    ]


def _treble_snr(lab: Lab, noise: Interference) -> float:
    """The mean SNR over the upper half of the spectrum."""
    by_frequency = [*spectrum(lab, noise).values()]
    return mean(by_frequency[len(by_frequency) // 2 :]).estimates()[SNR].value
