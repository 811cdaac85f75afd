kind: kaldi
path: null
enroll_takes: null # the first N takes enrol, and the rest are tests
takes_per: null # phrase, unless set to speaker
split: null # or one split for every take, such as background
run_commands: false # whether to run the lines of wav.scp that end in a pipe
