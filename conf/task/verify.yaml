# @package _global_
task: verify
