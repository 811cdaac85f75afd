kind: fwn4
