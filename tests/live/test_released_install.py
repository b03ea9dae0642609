"""What `install` wrote in version 0.1.0 can be taken out, or brought up to date."""

import json
import sys
from pathlib import Path
from string import Template

import pytest

import recall_tui
from recall_tui.live.install.installation import install, uninstall

RECORDS = Path(__file__).with_name("installed-0.1.0.json").read_text()
every_host = pytest.mark.parametrize("host", json.loads(RECORDS))


@pytest.fixture
def settings(host, scratch_home):
    """The host's file, with the record that came with it in the store."""
    places = {"HOME": scratch_home, "PYTHON": sys.executable, "PACKAGE": recall_tui.__path__[0]}
    record = json.loads(Template(RECORDS).substitute(places))[host]
    files = {
        Path(record["path"]): record["text"],
        scratch_home / f"recall/installed/{host}.json": json.dumps(record),
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return Path(record["path"])


@every_host
def test_uninstall_takes_it_out(host, settings, scratch_home):
    written = settings.read_text()
    assert uninstall(host).text == written
    assert [path.name for path in scratch_home.iterdir()] == ["recall"]


@every_host
def test_installing_again_leaves_one_copy(host, settings, scratch_home):
    install(host)
    assert settings.read_text().count('"recall_tui"') == 1
    assert "agent/shims" not in settings.read_text()
    uninstall(host)
    assert [path.name for path in scratch_home.iterdir()] == ["recall"]
