"""The command line. Each verb is a module with `add_arguments` and `run`."""
