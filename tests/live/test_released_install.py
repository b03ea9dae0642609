"""What `install` wrote in version 0.1.0 still works, and can be taken out."""

import json
import sys
from pathlib import Path
from string import Template

import pytest

import recall_tui
from recall_tui.live.install.installation import install, uninstall

RECEIPTS = Path(__file__).with_name("installed-0.1.0.json").read_text()
every_host = pytest.mark.parametrize("host", json.loads(RECEIPTS))


@pytest.fixture
def settings(host, scratch_home):
    """The host's file, with the receipt that came with it in the store."""
    places = {"HOME": scratch_home, "PYTHON": sys.executable, "PACKAGE": recall_tui.__path__[0]}
    receipt = json.loads(Template(RECEIPTS).substitute(places))[host]
    files = {
        Path(receipt["path"]): receipt["text"],
        scratch_home / f"recall/installed/{host}.json": json.dumps(receipt),
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return Path(receipt["path"])


@every_host
def test_uninstall_takes_it_out(host, settings, scratch_home):
    written = settings.read_text()
    assert uninstall(host).text == written
    assert [path.name for path in scratch_home.iterdir()] == ["recall"]


@every_host
def test_installing_again_leaves_one_copy(host, settings, scratch_home):
    install(host)
    assert settings.read_text().count('"recall_tui"') == 1
    uninstall(host)
    assert [path.name for path in scratch_home.iterdir()] == ["recall"]


@pytest.mark.parametrize("host", ["pi"])
def test_pis_extension_still_offers_the_tools(settings, run_javascript):
    """It names both a file of this package and the command that all the hosts were given."""
    module = settings.rename(settings.with_suffix(".mjs"))
    script = f"""
        const {{ default: extension }} = await import({json.dumps(module.as_uri())});
        const handlers = {{}};
        await extension({{
          on: (event, handler) => (handlers[event] = handler),
          registerTool: (tool) => console.log(tool.name),
        }});
        handlers.session_start();
        await handlers.before_agent_start();
        handlers.session_shutdown();
    """
    done = run_javascript(script)
    assert "rcl_restore" in done.stdout.split(), done.stderr
