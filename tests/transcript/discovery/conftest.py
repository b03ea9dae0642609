from tests.maintenance.conftest import home, prune, restored, save  # noqa: F401
