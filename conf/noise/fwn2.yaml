kind: fwn2
