kind: white
