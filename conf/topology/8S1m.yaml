# @package training
states: 8
mixtures: 1
