# @package _global_
# Sivakumaran, Ariyaeeinia and Loomes: 8 kHz, 4S2m, merging at every frame, UCN.
recipe: paper

features:
  kind: mfcc # or mfbo
  rate: 8000
  frame_ms: 32
  hop_ms: 16
  order: 12

training:
  states: 4
  mixtures: 2
  variance_floor: 0.2
  seed_kmeans: 6
  seed_baum_welch: 2
  kmeans: 2
  baum_welch: 4

scoring:
  normalisation: ucn # or raw, dbsw
  cohort: 2
  must_finish: false
