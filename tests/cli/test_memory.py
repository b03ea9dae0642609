"""A lack of memory is a refusal in one line, and is never taken for damage."""

import os
import resource
import sys

import pytest
import zstandard

from recall_tui import open_session
from tests.support.builders import Ask, Step
from tests.support.shapes import BY_NAME

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on memory")

LONG = (
    Ask("Print it all."),
    Step("Here.", "call_1", "cat all", "sound " * 12_000_000),
    Step("Done."),
)


def limited(megabytes):
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))


def assert_refused(recall, path, megabytes, *words):
    before = path.read_bytes()
    done = recall(*words, "--write", expect=1, preexec_fn=limited(megabytes))
    assert "not enough memory" in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["claude", "openai-array"])
def test_a_long_record_is_not_torn(recall, tmp_path, name):
    path = tmp_path / "session.jsonl"
    path.write_bytes(BY_NAME[name].content(LONG))
    assert_refused(recall, path, 128, "doctor", path, "--fix")


def test_a_frame_with_a_large_window_is_not_broken(recall, tmp_path):
    path, shape = tmp_path / "session.jsonl.zstd", BY_NAME["dsh"]
    parameters = zstandard.ZstdCompressionParameters(window_log=27)
    packer = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    path.write_bytes(packer.compress(shape.plain(shape.records())) + packer.flush())
    assert_refused(recall, path, 128, "doctor", path, "--fix")


def test_a_large_blob_is_not_lost(recall, tmp_path):
    path = tmp_path / "session.jsonl"
    path.write_bytes(BY_NAME["claude"].content(LONG))
    os.utime(path, (0, 0))
    session = open_session(path, count=False)
    session.discard("call_1", force=True)
    session.write()
    assert_refused(recall, path, 128, "restore", path, "--all")
