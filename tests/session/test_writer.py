import time

import pytest

from recall_tui import ProtectedError, open_session
from recall_tui.session import state, writer


def test_a_write_gives_the_host_of_a_fresh_file_time_to_show_itself(pi, monkeypatch):
    session = open_session(pi.path)
    session.discard("m3")
    monkeypatch.setattr(writer, "_SETTLE_SECONDS", 3600)
    monkeypatch.setattr(time, "sleep", lambda seconds: seconds and pi.turn())

    with pytest.raises(ProtectedError, match="it grew a moment ago"):
        session.write()
    assert pi.path.read_bytes() == pi.appended

    monkeypatch.setattr(writer, "_SETTLE_SECONDS", 0)
    monkeypatch.setattr(state, "GROWTH_IS_LIVE_SECONDS", 0)
    assert session.write().changes == 1
