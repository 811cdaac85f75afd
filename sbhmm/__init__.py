"""Differentiable sub-band hidden Markov models for speaker recognition."""
