# @package _global_
scoring:
  weighting: equal
