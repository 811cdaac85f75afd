"""Hydra configs. The wheel carries this folder as `sbhmm.conf`."""
