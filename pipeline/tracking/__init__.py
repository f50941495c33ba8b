"""Readings become one track per physical sign."""
