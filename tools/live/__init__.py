"""What `run` and `bench` do for cameras and boards."""
