"""Exact answers for piecewise-linear networks."""
