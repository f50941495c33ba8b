"""The command line's grammar. Nothing heavy is imported here, so that help and usage errors come at once."""
