defaults:
  - common
  - _self_
  - data: null
  - noise: none
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

model_path: null # the newest under ./runs
out_dir: null # a new folder under ./runs
trials: null # a file that lists the trials to score
snr: 10 # dB, or a list
seed: 0 # of the noise
device: auto # or cpu, cuda
devices: 1 # processes on each machine
num_nodes: 1

# Null keeps the model's own.
data:
  kind: null
  path: null
  enroll_takes: null
  takes_per: null
  split: null
  run_commands: false # never taken from the model
scoring:
  merge: null
  must_finish: null
  compensation: null
  quiet_handicap: null
  floor: null
  band_weights: null
  weighting: null
  weights_as: null
  noise_estimator: null
  gamma: null
  normalisation: null
  cohort: null
  seed_share: null
  competitors: null
  cohort_alignment: null

# These come from the model. Where given, they must agree with it.
task: null
recipe: null
bands: null
