defaults:
  - common
  - _self_
  - data: demo
  - task: verify
  - recipe: robust
  - optional preset: ${recipe}_${task}
  - bands: null # the recipe's own
  - topology: null
  - weights: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

model_path: null # a new folder under ./runs
overwrite: false
resume: null # a checkpoint of learned weights
lexicon: null # the digits' pronunciations
seed: 0
device: auto # or cpu, cuda
devices: 1 # processes on each machine
num_nodes: 1
