from contextlib import ExitStack, closing

import pytest

from recall_tui.search.model import local_model
from recall_tui.store.index import Index
from tests.support.lookups import lookup_of


@pytest.fixture(scope="session")
def model(model_folder):
    return local_model(str(model_folder), model_folder)


@pytest.fixture
def indexed():
    """Makes an index in memory whose n-th text, or tuple of parts, is document n."""
    with ExitStack() as indexes:
        yield lambda *texts: lookup_of(indexes.enter_context(closing(Index())), texts)
