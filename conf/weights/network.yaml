# @package _global_
scoring:
  weighting: learned
weights:
  kind: network
