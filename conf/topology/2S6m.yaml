# @package training
states: 2
mixtures: 6
