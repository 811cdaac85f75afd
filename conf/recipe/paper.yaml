# @package _global_
# Sivakumaran, Ariyaeeinia and Loomes: 8 kHz, MSBSA, 4S2m, merging at every frame, UCN.
recipe: paper
calibrate: false
phones: false

features:
  kind: mfcc # or mfbo, lpcc
  rate: 8000
  frame_ms: 32
  hop_ms: 16
  window: hamming # or hann
  pre_emphasis: 0
  order: 12
  lp_order: 32
  lp_band_order: 16
  filters: null # Davis and Mermelstein's
  deltas: 0
  energy: false
  speech_margin_ms: null
  follow_audio: false

bands:
  systems: [2, 3, 4]
  hz: null
  supplement: true
  alpha: 0.5
  beta: null
  g: null
  h: null
  coefficients: {}
  search: 0

training:
  states: 4
  frames_per_state: 4
  mixtures: 2
  covariance: diagonal # or full
  collective: true # or false, for band by band
  collective_seeds: true
  variance_floor: 0.2
  relevance: 0
  variance_relevance: 30
  seed_kmeans: 6
  seed_baum_welch: 2
  kmeans: 2
  baum_welch: 4
  folds: 3

scoring:
  merge: frame # or a number of frames, phoneme, word, none
  must_finish: false
  compensation: false
  quiet_handicap: null
  floor: null
  band_weights: null
  weighting: equal # or linear, nonlinear, snr, learned
  weights_as: exponent # or offset
  noise_estimator: auto # or leading, histogram
  gamma: 1.0
  normalisation: ucn # or raw, dbsw
  cohort: 2
  seed_share: 0
  competitors: utterance # or target, independent
  cohort_alignment: plain # or snr

weights: # where scoring.weighting is learned
  kind: network
  utterances: 2000
  epochs: 3
  learning_rate: 0.02
