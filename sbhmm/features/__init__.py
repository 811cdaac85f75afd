"""Filterbank outputs and cepstra for any band system, as differentiable batched modules."""

from sbhmm.features.bands import Bands, Stream
from sbhmm.features.cepstra import BandCepstra, band_basis
from sbhmm.features.front_end import Analysis, Features, FeatureSettings, FrontEnd
from sbhmm.features.spectra import Filterbank, PowerSpectrum, davis_mermelstein

__all__ = [
    "Analysis",
    "BandCepstra",
    "Bands",
    "FeatureSettings",
    "Features",
    "Filterbank",
    "FrontEnd",
    "PowerSpectrum",
    "Stream",
    "band_basis",
    "davis_mermelstein",
]
