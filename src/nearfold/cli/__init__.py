"""The command line, a file to each command."""
