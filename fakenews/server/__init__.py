"""The HTTP server and the web page."""

import os

# Gradio and huggingface_hub read these variables at import time.
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
