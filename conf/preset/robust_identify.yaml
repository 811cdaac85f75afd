# @package _global_
# One HMM for all speech, whose states may come in any order, so that no text is needed.
training:
  ergodic: true
  states: 64
  seed_kmeans: 8
  kmeans: 0
  baum_welch: 1

scoring:
  normalisation: raw
  seed_share: 0
