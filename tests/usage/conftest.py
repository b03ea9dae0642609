import pytest

from tests.transcript.conftest import path, saved  # noqa: F401
from tests.usage.billed import BILLED


@pytest.fixture(params=BILLED)
def shape(request):
    return BILLED[request.param]
