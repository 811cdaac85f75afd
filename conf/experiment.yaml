defaults:
  - common
  - _self_
  - data: demo
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

experiment: all # a name, or a list
out_dir: null # a new folder under ./runs
lexicon: null # the digits' pronunciations
seed: 0 # of training, the noise and the choice of word strings

noise:
  path: null # a folder of real noises
snr: 10 # dB
burst_snrs: [0, 5, 10, 15, 20]

# Changes to each paper's recipe, as in verify.training.mixtures=4 or identify.features.lp_band_order=12.
recipe: paper
verify: {}
identify: {}
