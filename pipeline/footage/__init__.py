"""The chain over recorded files."""
