defaults: [full, _self_]
systems: [4]
supplement: true
