"""Filterbank outputs, cepstra and linear prediction for any band system, as differentiable batched modules."""

from sbhmm.features.bands import Bands, Stream
from sbhmm.features.cepstra import BandCepstra, band_basis
from sbhmm.features.extraction import extract
from sbhmm.features.front_end import Features, FrontEnd, Speech
from sbhmm.features.linear_prediction import PredictiveCepstra, SelectiveLinearPrediction, levinson
from sbhmm.features.settings import Analysis, FeatureSettings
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
    "PredictiveCepstra",
    "SelectiveLinearPrediction",
    "Speech",
    "Stream",
    "band_basis",
    "davis_mermelstein",
    "extract",
    "levinson",
]
