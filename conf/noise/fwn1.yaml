kind: fwn1
