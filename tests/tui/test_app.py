import asyncio
import gc
import weakref

import psutil
import pytest

from recall_tui.tui.background import start
from recall_tui.tui.dialogs.questions import Choice
from tests.support.driver import opened

pytestmark = pytest.mark.anyio


def is_open(path):
    return str(path) in [file.path for file in psutil.Process().open_files()]


def are_freed(*references):
    gc.collect()
    return all(reference() is None for reference in references)


async def test_a_session_that_was_left_is_closed_and_freed(debugging, request):
    gc.disable()  # the program collects so seldom that it is as good as off
    request.addfinalizer(gc.enable)
    async with opened(debugging) as me:
        histories = []
        for keys in (["k", "m"], ["slash", "z", "escape"], ["F", "escape", "colon", "escape"]):
            histories.append(weakref.ref(me.session.history))
            await me.press(*keys)
            assert is_open(debugging)
            await me.press("S")
            await me.until(lambda: not is_open(debugging))
            await me.press("escape")
        assert histories[0]() is None
        await me.until(lambda: are_freed(*histories))


async def test_a_nested_session_is_freed_and_the_one_below_stays_open(debugging, long):
    async with opened(debugging) as me:
        await me.app.open_session(str(long), nested=True)
        await me.settle()
        history = weakref.ref(me.session.history)
        await me.press("k", "escape")
        await me.until(lambda: not is_open(long))
        await me.until(lambda: are_freed(history))
        assert is_open(debugging)


async def test_work_that_outlasts_its_screen_ends_quietly(debugging):
    async with opened(debugging) as me:
        controller, closed, errors = me.controller, asyncio.Event(), []

        async def show_late():
            await closed.wait()
            controller.arrangement = controller.arrangement.filtered("build")
            await controller.sync(follow=True)

        start(me.app, show_late, errors.append)
        await me.press("S")
        closed.set()
        await me.until(lambda: controller.view_model.outline.arrangement.filter == "build")
        await me.settle()
        assert errors == []
        assert "choose a session" in me.screen


async def test_a_second_enter_that_outlasts_the_palette_does_nothing(debugging):
    async with opened(debugging) as me:
        await me.press("colon")
        palette = me.app.screen
        await me.type([*"zoom", "enter"])
        await me.until(lambda: not palette.children)
        await palette.action_submit()
        assert me.controller.detail.has_class("away")


async def test_work_that_wakes_while_the_app_quits_opens_nothing_and_ends_quietly(debugging):
    errors = []
    async with opened(debugging) as me:
        app, controller = me.app, me.controller

        async def once_quitting(work):
            while app.is_running:
                await asyncio.sleep(0)
            await work()

        def late(work):
            start(controller.timeline.screen, lambda: once_quitting(work), errors.append)

        late(lambda: controller.ask(Choice("Too late", [], {})))
        late(lambda: app.open_session(str(debugging), nested=True))
        await asyncio.sleep(0)
    assert errors == ["cancelled"] and not app.screen_stack
