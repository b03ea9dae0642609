from tests.search.conftest import model_folder  # noqa: F401
from tests.session.conftest import host, pi  # noqa: F401
