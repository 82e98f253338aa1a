import pytest


@pytest.fixture(params=["fast", "thorough"])
def model(request):
    return request.getfixturevalue("predictor" if request.param == "fast" else "thorough")
