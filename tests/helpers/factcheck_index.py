import os

import pytest

from fakenews.errors import ModelError
from fakenews.factchecks.encoding import load_encoders
from fakenews.factchecks.types import FactCheck

BANKS, LEMON, PIX, DENGUE = ARCHIVE_RECORDS = [
    FactCheck(claim=claim, rating="False", rating_category="false", url=f"https://example.org/fc/{number}")
    for number, claim in enumerate(
        [
            "Banks will freeze every account with over 5,000 from 1 February",
            "Drinking hot water with lemon cures cancer",
            "O governo vai cobrar imposto sobre transferências via Pix",
            "Vacina contra a dengue provoca infertilidade",
        ],
        start=1,
    )
]


def require_encoders():
    """Skip the test if the sentence encoders cannot be downloaded, except in CI."""
    try:
        load_encoders()
    except ModelError as error:
        if os.environ.get("CI") or "cannot be downloaded" not in str(error):
            raise
        pytest.skip(str(error))
