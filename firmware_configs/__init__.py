"""Settings for the boards that signproof runs on."""
