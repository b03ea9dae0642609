import os

import pytest

from recall_tui import RecallError, open_session


def test_a_read_that_is_overtaken_by_close_says_that_the_session_is_closed(pi, monkeypatch):
    session, pread = open_session(pi.path, count=False), os.pread

    def overtaken(*arguments):
        session.close()
        return pread(*arguments)

    monkeypatch.setattr(os, "pread", overtaken)
    with pytest.raises(RecallError, match="closed"):
        session.history.records[-1].body()
