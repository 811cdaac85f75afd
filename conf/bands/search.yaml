# Up to four bands with edges from among these, chosen on held-out enrolment takes.
defaults: [full, _self_]
hz: [0, 1000, 2000, 4000, 6000, 8000]
search: 4
