"""Git neither commits a store that lies in a project, nor erases the only copy of a blob."""

import subprocess

import pytest

from recall_tui import open_session
from recall_tui.store.settings import user_file
from tests.support.builders import CWD
from tests.support.shapes import BY_NAME

SETTING = b'{"store": ".recall/store"}'


def git(*words):
    return subprocess.run(["git", *words], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def project(tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    git("init")
    return project


@pytest.fixture
def path(project, save):
    return save(content=BY_NAME["pi"].content().replace(CWD.encode(), bytes(project)))


def test_a_store_that_the_user_chose_survives_git(project, path, save, prune, restored):
    original = path.read_bytes()
    save(at=user_file(), content=SETTING)
    prune(path)
    assert not git("add", "-An")
    git("clean", "-fd")
    assert list(project.glob(".recall/store/blobs/*/*.zst"))
    git("clean", "-fdx")
    assert restored(path) == original


@pytest.mark.parametrize("shipped", [".recall/other", ".recall/store/blobs/00/file"])
def test_a_cloned_repository_cannot_switch_a_store_on(shipped, project, path, save, prune):
    save(at=project / ".recall/settings.jsonc", content=SETTING)
    save(at=project / shipped, content=b"1\n")
    prune(path)
    assert not list(project.rglob("*.zst"))


def test_a_projects_existing_store_opens_and_is_secured(project, path, home, save, prune, restored):
    original = path.read_bytes()
    prune(path)
    save(at=project / ".recall/settings.jsonc", content=SETTING)
    (project / ".recall/store").mkdir()
    home.blobs.rename(project / ".recall/store/blobs")
    assert not open_session(path).problems()
    assert "store/" not in git("add", "-An")
    git("clean", "-fdx")
    assert restored(path) == original
