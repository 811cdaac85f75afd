# @package _global_
# One state for all speech, so that no text is needed.
features:
  frame_ms: 32

bands:
  beta: [1, 8]

training:
  states: 1
  mixtures: 128
  seed_kmeans: 9
  seed_baum_welch: 1
  kmeans: 0
  baum_welch: 1

scoring:
  floor: 0.2
  quiet_handicap: 0
  normalisation: raw
