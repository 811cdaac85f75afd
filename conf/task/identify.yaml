# @package _global_
task: identify
