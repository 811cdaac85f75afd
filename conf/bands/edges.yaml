defaults: [full, _self_]
hz: []
