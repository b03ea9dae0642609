"""What is said of a session that is not open, and for how long the cache may say it."""

import json
import shutil

import pytest

from recall_tui import open_session
from recall_tui.maintenance.cleanup import clean
from recall_tui.session.overview import cache
from recall_tui.session.overview.values import Unreadable
from recall_tui.session.overview.worker import Worker
from recall_tui.store import index
from recall_tui.store.home import Home
from recall_tui.store.samples import scratch_copy
from recall_tui.store.settings import Settings
from recall_tui.transcript.discovery.listings import find_sessions
from tests.support.hosts_in_miniature import Claude


@pytest.fixture
def folder(scratch_home):
    (made := scratch_home / ".claude/projects/app").mkdir(parents=True)
    return made


@pytest.fixture
def host(folder):
    return Claude(folder / "one.jsonl").turns(4)


def measured():
    return cache.measure(find_sessions()[0], Settings())


def cached(**settings):
    return cache.cached(find_sessions()[0], Settings(**settings))


def prune(path, write):
    with open_session(path) as session:
        session.discard("call_1_0")
        if write:
            session.write()


def test_the_figures_are_those_of_status_and_usage(folder, tmp_path, recall):
    path = shutil.copy(scratch_copy("long", tmp_path), folder)
    status = json.loads(recall("status", path, "--json").stdout)
    found = measured()
    for name in ("current", "overhead", "window"):
        assert getattr(found.tokens, name) == status["tokens"][name]
    assert found.spent.priced_usd and found.spent.price in recall("usage", path).stdout
    assert cached() == found


def test_staged_becomes_pruned_with_a_write(host):
    assert (measured().staged, cached().pruned) == (0, False)
    prune(host.path, write=False)
    assert cached() is None
    assert (measured().staged, cached().pruned) == (1, False)
    open_session(host.path).write()
    assert cached() is None
    assert (measured().staged, cached().pruned) == (0, True)


def test_an_append_or_another_setting_is_a_miss_but_another_sessions_plan_is_not(host, tmp_path):
    measured()
    prune(Claude(tmp_path / "other.jsonl").turns(4).path, write=True)
    assert cached() and cached(window=50_000) is None
    host.ask("and now?")
    assert cached() is None


def test_a_lost_blob_is_noticed_as_damage(host):
    prune(host.path, write=True)
    assert measured().problems == 0
    for blob in Home.locate().blobs.glob("*/*"):
        blob.unlink()
    assert cached() is None and measured().problems


def test_a_torn_last_line_is_damage_only_once_the_host_has_gone(host):
    host.path.write_bytes(host.path.read_bytes() + b'{"type":"user","mess')
    (listing,) = find_sessions()
    listing.live = True
    assert cache.measure(listing, Settings()).problems == 0
    assert cached() is None and measured().problems == 1


def test_a_reply_belongs_to_the_last_request_and_a_bare_command_is_none(host):
    host.ask("rename the table")
    assert (measured().request.text, cached().reply) == ("rename the table", None)
    host.say("Renamed.")
    host.ask("/exit")
    assert (measured().request.text, cached().reply.text) == ("rename the table", "Renamed.")


def test_a_long_text_is_cut_between_words_and_a_secret_is_not_kept(host):
    secret = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0iL3oR5"
    host.ask(f"use {secret} " + "migration " * 900)
    assert measured().request.text.endswith(" migration …")
    assert all(
        secret.encode() not in file.read_bytes() for file in Home.locate().cache.glob("index*")
    )


def test_a_damaged_entry_is_a_miss(host):
    measured()
    index.using(Home.locate(), lambda one: one.run("UPDATE entries SET value = x'82'").rowcount)
    assert cached() is None


def test_cleaning_removes_the_overview_of_a_session_that_is_gone(host):
    measured()
    assert clean(Home.locate(), remove=True).caches == ()
    host.path.unlink()
    clean(Home.locate(), remove=True)
    assert index.entries(Home.locate(), "overview") == {}


def test_a_worker_goes_on_after_an_unreadable_file_and_not_after_it_is_closed(host):
    (listing,), content, worker = find_sessions(), host.path.read_bytes(), Worker()
    host.path.write_bytes(b"")
    assert "empty" in worker.measure(listing).reason
    host.path.write_bytes(content)
    assert worker.measure(listing) == measured()
    worker.close()
    assert isinstance(worker.measure(listing), Unreadable)
