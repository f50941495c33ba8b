"""Frames become boxes."""
