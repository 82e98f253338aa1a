"""Train a new model, or adapt an existing one."""
