"""One module per subcommand, each with `main(args)`, which returns the exit status."""
