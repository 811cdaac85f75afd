# @package training
states: 4
mixtures: 2
