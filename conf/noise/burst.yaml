kind: burst
