"""The start of the chain: files become frames."""
