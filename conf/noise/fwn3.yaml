kind: fwn3
