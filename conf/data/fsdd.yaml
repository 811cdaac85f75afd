kind: fsdd
path: null # downloaded once
