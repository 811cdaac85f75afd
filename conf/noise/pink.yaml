kind: pink
