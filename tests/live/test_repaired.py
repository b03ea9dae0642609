import json
import os
from dataclasses import replace

from recall_tui import open_session
from tests.support.talk import Steered, save, story, text


def test_a_call_that_a_repair_renamed_is_still_steered(tmp_path):
    talk = story()
    talk[2] = replace(talk[2], call=talk[1].call)
    path = save(tmp_path / "session.jsonl", talk)
    os.utime(path, (0, 0))
    session = open_session(path)
    session.repair()
    session.write()
    reply = json.loads(path.read_text().splitlines()[3])["message"]
    talk[2] = replace(talk[2], call=reply["content"][-1]["id"])

    live = Steered(path)
    live.session.discard("m5")
    sent = text(live.send(talk))
    assert "batch_1 tray 30" in sent
    assert "batch_2 tray 30" not in sent
