STRANGER, NOISE = "stranger", "noise"
