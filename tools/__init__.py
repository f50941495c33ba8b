"""The `signproof` command and what it runs."""
