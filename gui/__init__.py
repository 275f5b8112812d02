"""The window. Importing this package must not import Qt: the command line starts here too."""
