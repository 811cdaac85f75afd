# The other band systems start from this one.
systems: [1] # the number of equal bands in each system
hz: null # or edges, in place of systems
supplement: false
alpha: 0.5
beta: null
g: null
h: null
coefficients: {}
search: 0
