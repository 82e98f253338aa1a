"""Publish a model to the Hugging Face Hub."""

import os

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # huggingface_hub reads this once, at import
