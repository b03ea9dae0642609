"""The index on disk: appends, damage, kills and company."""

import random
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from recall_tui.search import database
from recall_tui.search.database import TransactionError
from recall_tui.search.documents import Document
from recall_tui.search.index import Index

WRITER = """
import sys
from pathlib import Path
from recall_tui.search.documents import Document
from recall_tui.search.index import Index

index = Index(Path(sys.argv[1]))
for number in range(1, int(sys.argv[2]) + 1):
    index.add([Document(number, (f"marker{number}x " + "filler text " * 200,))])
    print(number, flush=True)
"""


def documents(count):
    return [Document(n, (f"marker{n}x " + "filler text " * 200,)) for n in range(1, count + 1)]


def first(index, query, held=()):
    def work():
        index.add(held)
        return index.search(query, layers=["literal"]).matches

    return next((match.place.document for match in index.recovering(work)), None)


def writer(folder, count):
    command = [sys.executable, "-c", WRITER, str(folder), str(count)]
    return subprocess.Popen(command, stdout=subprocess.PIPE)


def file_in(folder):
    (path,) = folder.glob("*.sqlite")
    return path


def count_chunks(folder):
    with closing(sqlite3.connect(file_in(folder))) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return connection.execute("SELECT count(*) FROM chunks").fetchone()[0]


def test_a_reader_sees_what_another_appends_and_replaces(tmp_path):
    reader, other = Index(tmp_path), Index(tmp_path)
    other.add([Document(1, ("alpha",), "a")])
    assert first(reader, "alpha") == 1
    other.add([Document(2, ("omega",), "a")])
    assert first(reader, "omega") == 2
    other.add([Document(1, ("delta",), "b"), Document(2, (), "b")])
    assert [first(reader, word) for word in ("alpha", "omega", "delta")] == [None, None, 1]


def test_the_file_is_private(tmp_path):
    Index(tmp_path / "search").add(documents(1))
    assert file_in(tmp_path / "search").stat().st_mode & 0o077 == 0


def scribble(path):
    data = bytearray(path.read_bytes())
    data[4096:] = random.Random(0).randbytes(len(data) - 4096)
    path.write_bytes(data)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: shutil.rmtree(path.parent),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"not a database" * 100),
        lambda path: path.write_bytes(path.read_bytes()[:9000]),
        scribble,
    ],
    ids=["deleted", "folder deleted", "emptied", "overwritten", "truncated", "scribbled on"],
)
def test_a_damaged_index_rebuilds_itself(tmp_path, damage):
    folder = tmp_path / "search"
    index = Index(folder)
    assert first(index, "marker7x", documents(20)) == 7
    damage(file_in(folder))
    assert first(index, "marker9x", documents(20)) == 9
    assert count_chunks(folder) == 60


@pytest.mark.parametrize("error", [BrokenPipeError, TypeError, IndexError])
def test_a_failure_of_the_caller_leaves_the_index_alone(tmp_path, error):
    index = Index(tmp_path)
    index.add(documents(20))

    def fail(*_):
        raise error

    with pytest.raises(error):
        index.recovering(fail)
    with pytest.raises(TransactionError):
        index.recovering(lambda: (index.add(documents(1)), index.search("marker1x", accept=fail)))
    assert count_chunks(tmp_path) == 60


def test_an_index_that_stays_locked_is_not_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_WAIT_SECONDS", 0)
    Index(tmp_path).add(documents(20))
    with closing(sqlite3.connect(file_in(tmp_path))) as other:
        other.execute("BEGIN IMMEDIATE")
        assert first(Index(tmp_path), "marker3x", documents(5)) == 3
    assert count_chunks(tmp_path) == 60


def test_with_nowhere_to_write_it_works_in_memory(tmp_path):
    (tmp_path / "file").touch()
    assert first(Index(tmp_path / "file" / "search"), "marker3x", documents(5)) == 3


def test_a_kill_keeps_what_was_done_and_nothing_half_done(tmp_path):
    with writer(tmp_path, 100_000) as process:
        for _ in range(20):
            process.stdout.readline()
        process.kill()
    index = Index(tmp_path)
    assert len(index.stamps()) >= 20
    assert count_chunks(tmp_path) == 3 * len(index.stamps())
    assert first(index, "marker20x") == 20


def test_processes_at_once_index_each_document_once(tmp_path):
    processes = [writer(tmp_path, 30) for _ in range(3)]
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert count_chunks(tmp_path) == 90


@pytest.mark.parametrize("on_disk", [True, False])
def test_threads_search_while_others_add(tmp_path, on_disk):
    index = Index(tmp_path if on_disk else None)

    def add_and_find(document):
        index.add([document])
        return index.search(f"marker{document.number}x").matches[0].place.document

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(add_and_find, documents(40))) == list(range(1, 41))
