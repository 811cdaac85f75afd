# @package _global_
# The recipe for noise. It starts from the paper's, and docs/robust.md says what each change buys.
defaults: [paper, _self_]
recipe: robust
calibrate: true
phones: true # for aligning, if the lexicon has every word

features:
  rate: 16000
  follow_audio: true
  frame_ms: 25
  hop_ms: 10
  window: hann # Hamming's leakage would hide that a band is missing
  filters: 40
  order: 32
  deltas: 3
  energy: true
  speech_margin_ms: 80

bands: # as bands=msbsa_1+4
  systems: [1, 4]
  supplement: false
  beta: [1, 4]
  g: [1, 4]

training:
  states: null
  mixtures: 1
  variance_floor: 0.02
  relevance: 4
  seed_kmeans: 5
  seed_baum_welch: 0
  kmeans: 2
  baum_welch: 0

scoring:
  must_finish: true
  compensation: true
  quiet_handicap: 0.01
  floor: 0.25
  seed_share: 0.25
