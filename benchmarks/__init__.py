"""The commands behind every published figure. Each rewrites its own tables in the docs."""
