import os

import pytest

from tests.session.conftest import host, pi  # noqa: F401
from tests.support.shapes import SHAPES


@pytest.fixture(params=SHAPES, ids=lambda shape: shape.name)
def shape(request):
    return request.param


@pytest.fixture
def saved(shape, tmp_path):
    """Saves content as a session that no host has touched for a long time."""

    def save(content):
        path = tmp_path / f"session{shape.file.suffix}"
        path.write_bytes(content)
        os.utime(path, (0, 0))
        return path

    return save


@pytest.fixture
def path(shape, saved):
    return saved(shape.content())
