kind: demo
