"""The verification paper's systems, as variations on its recipe."""

from dataclasses import replace
from typing import Any, Literal

from sbhmm.features import Bands
from sbhmm.training import Recipe

Features = Literal["mfcc", "mfbo"]
FEATURES: dict[str, Features] = {"MFBO": "mfbo", "MFCC": "mfcc"}


def single_system(recipe: Recipe, bands: int, kind: Features = "mfcc", supplement: bool = False) -> Recipe:
    """Equal bands, trained one by one with k-means. Its scores are raw until `scored` says otherwise."""
    covariance = "full" if kind == "mfbo" else recipe.training.covariance
    return replace(
        scored(recipe, band_weights=None, weighting="equal", normalisation="raw", cohort_alignment="plain"),
        features=replace(recipe.features, kind=kind),
        bands=Bands(systems=(bands,), supplement=supplement, alpha=recipe.bands.alpha),
        training=replace(recipe.training, collective=False, baum_welch=0, covariance=covariance),
    )


def scored(recipe: Recipe, **changes: Any) -> Recipe:
    return replace(recipe, scoring=replace(recipe.scoring, **changes))


def with_dbsw(recipe: Recipe) -> Recipe:
    return scored(recipe, normalisation="dbsw")


def baselines(recipe: Recipe, kind: Features) -> dict[str, Recipe]:
    """The four systems of section 4.4."""
    full_band, four_bands = single_system(recipe, 1, kind), single_system(recipe, 4, kind)
    return {
        "FB": full_band,
        "FB+UCN": scored(full_band, normalisation="ucn"),
        "SB+SNRW": scored(four_bands, weighting="snr"),
        "SB+DBSW": with_dbsw(four_bands),
    }


def finalists(recipe: Recipe) -> dict[str, Recipe]:
    """The two systems of section 4.5. MSBSA is the recipe itself, trained collectively."""
    return {"FB+UCN": baselines(recipe, "mfcc")["FB+UCN"], "MSBSA": with_dbsw(recipe)}
