defaults:
  - common
  - _self_
  - data: demo
  - bands: msbsa_2_4
  - recipe: paper
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

task: verify
model_path: null # a new folder under ./runs
overwrite: false
seed: 0
