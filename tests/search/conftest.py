import os
from pathlib import Path

import pytest

from recall_tui.search.documents import Document
from recall_tui.search.index import Index
from recall_tui.search.model import local_model


@pytest.fixture(scope="session")
def model_folder():
    folder = os.environ.get("RECALL_TEST_MODEL", "")
    if not (folder and Path(folder, "tokenizer.json").is_file()):
        pytest.skip("needs the embedding model: set RECALL_TEST_MODEL to its folder")
    return Path(folder)


@pytest.fixture(scope="session")
def model(model_folder):
    return local_model(str(model_folder), model_folder)


@pytest.fixture
def indexed():
    """Makes an index in memory whose n-th text is document n."""

    def make(*texts):
        index = Index()
        index.add(Document(number, (text,)) for number, text in enumerate(texts, 1))
        return index

    return make
