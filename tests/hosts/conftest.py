from tests.transcript.conftest import host, path, pi, saved, shape  # noqa: F401
