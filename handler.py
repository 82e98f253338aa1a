"""The entry point that Hugging Face Inference Endpoints loads."""

import sys
from pathlib import Path

# Not every version of the platform puts the repository on sys.path. The path is not resolved, because the files of a
# Hub snapshot are symbolic links.
if (_REPOSITORY := str(Path(__file__).absolute().parent)) not in sys.path:
    sys.path.insert(0, _REPOSITORY)

from fakenews.endpoint import EndpointHandler

__all__ = ["EndpointHandler"]
