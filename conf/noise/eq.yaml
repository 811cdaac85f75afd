kind: eq
