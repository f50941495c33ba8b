"""One module per network: its layers, its training batches and its loss."""
