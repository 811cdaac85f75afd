kind: files
path: null
