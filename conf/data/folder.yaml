kind: folder
path: null
enroll_takes: null # the first N takes enrol, and the rest are tests
takes_per: null # phrase, unless set to speaker
split: null # or one split for every take, such as background
