"""The command line. A command module imports nothing heavy until it runs."""
