# @package _global_
scoring:
  weighting: learned
weights:
  kind: state
