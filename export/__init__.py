"""Data sets, training, quantising and writing bundles. Needs the `train` extra."""
