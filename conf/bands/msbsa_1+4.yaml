# The full band and four sub-bands, all five with the same weight.
defaults: [full, _self_]
systems: [1, 4]
beta: [1, 4]
g: [1, 4]
