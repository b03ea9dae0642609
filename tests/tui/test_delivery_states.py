"""The screen tells how far each change has come."""

from recall_tui.session.steered import SteeredSession
from recall_tui.store.live_state import LiveState
from tests.support.driver import opened


async def test_a_change_waits_until_a_request_has_carried_it(debugging):
    async with opened(debugging) as me:
        LiveState(me.session.path).announce()
        await me.sees("steered, manual")
        await me.go_to("m3")
        await me.press("d")
        await me.sees("the agent has")
        assert "1 waiting" in me.screen
        SteeredSession(me.session).note_carried((), ())
        await me.sees("1 sent")
        assert "the agent has" not in me.screen
        LiveState(me.session.path).withdraw()
        LiveState(me.session.path).announce("a request went out unchanged", failed=True)
        me.session.discard("m13")
        await me.sees("1 staged · 1 sent")
        await me.press("w")
        await me.sees("1 staged, 1 sent; a request went out unchanged")
