"""The model directory format and its migrations."""
