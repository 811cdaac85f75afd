defaults: [full, _self_]
systems: [2, 3, 4]
supplement: true
