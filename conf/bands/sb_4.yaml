defaults: [full, _self_]
systems: [4]
