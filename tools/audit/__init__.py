"""Attacks that know the defence, replayed on the deployed files. Needs the `train` extra."""
