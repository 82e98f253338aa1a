from functools import partial

import pytest

from tests.helpers.queues import add_rows
from tests.helpers.stories import without_encoders  # noqa: F401


@pytest.fixture
def path(tmp_path):
    return tmp_path / "desk #1?.sqlite"


@pytest.fixture
def add(path, predictor):
    return partial(add_rows, path, predictor)
