"""Everything that a certificate depends on. docs/guarantee.md gives the argument."""
