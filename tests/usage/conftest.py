import pytest

from tests.usage.billed import BILLED


@pytest.fixture(params=BILLED)
def shape(request):
    return BILLED[request.param]
