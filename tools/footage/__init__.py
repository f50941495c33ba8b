"""What `run` does for recorded footage."""
