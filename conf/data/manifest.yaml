kind: manifest
path: null
