"""Tensors in, tensors out: the recursions and Gaussian scores."""

from sbhmm.functional.devices import exact_matmul, widest_float
from sbhmm.functional.gaussians import (
    Mixtures,
    component_log_densities,
    gaussian_log_densities,
    stream_dims,
    stream_log_likelihoods,
)
from sbhmm.functional.recursions import (
    AllPaths,
    BestPath,
    Counts,
    expected_counts,
    forward_backward,
    subband_viterbi,
    viterbi,
)
from sbhmm.functional.trials import Topology, TrialScorer, TrialScores

__all__ = [
    "AllPaths",
    "BestPath",
    "Counts",
    "Mixtures",
    "Topology",
    "TrialScorer",
    "TrialScores",
    "component_log_densities",
    "exact_matmul",
    "expected_counts",
    "forward_backward",
    "gaussian_log_densities",
    "stream_dims",
    "stream_log_likelihoods",
    "subband_viterbi",
    "viterbi",
    "widest_float",
]
