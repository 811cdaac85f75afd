def calibrate(model, data, examples, recipe, monitor):
    pass
