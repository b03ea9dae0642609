import re

import pytest
from rich.cells import cell_len
from textual.command import CommandList

from recall_tui import RecallError, open_session
from recall_tui.store.samples import scratch_copy
from recall_tui.store.settings import load_settings
from recall_tui.tui import themes
from recall_tui.tui.actions import ACTIONS
from recall_tui.tui.app import RecallApp
from tests.support import fake_pi
from tests.support.driver import opened
from tests.support.shapes import BY_NAME

pytestmark = pytest.mark.anyio


def chosen(me):
    return [me.controller.timeline.row(line).id for line in me.controller.timeline.chosen()]


async def test_arrows_and_vim_keys_move_alike(debugging):
    moves = {
        "g": "m1", "j": "m2", "down": "m3", "k": "m2", "right_curly_bracket": "m5",
        "left_curly_bracket": "m1", "ctrl+d": "m11", "pageup": "m1", "G": "m28", "up": "m27",
    }  # fmt: skip
    async with opened(debugging) as me:
        for key, id in moves.items():
            await me.press(key)
            assert me.controller.row.id == id, key


async def test_rows_are_selected_one_by_one_or_in_ranges(debugging):
    async with opened(debugging) as me:
        await me.press("g", "space", "j", "J", "shift+down", "K")
        assert chosen(me) == ["m1", "m3", "m4"]
        await me.press("escape")
        assert chosen(me) == ["m4"]


async def test_the_mouse_selects_a_range_and_presses_the_footers_keys(debugging):
    async with opened(debugging) as me:
        await me.press("g")
        await me.pilot.click("Timeline", (30, 2))
        await me.pilot.click("Timeline", (30, 4), shift=True)
        await me.pilot.click("Timeline", (30, 6), control=True)
        await me.settle()
        assert chosen(me) == ["m2", "m3", "m4", "m7"]
        await me.click("discard")
        assert len(me.session.staged()) == 2


async def test_dialogs_work_by_mouse_alone(long):
    async with opened(long) as me:
        await me.click("prune")
        mildest = re.search(r"stale only +(\d+%)", me.screen)[1]
        for text in (mildest, "[✓]"):
            await me.click(text)
        rows = me.app.screen.proposal.rows
        await me.click("accept")
        assert len(me.session.staged()) == len(rows) - 1 > 0
        await me.press("G")
        for text in ("m187", "compress", "new line", "cancel", "write", "enter write"):
            await me.click(text)
        assert "is written" in me.screen


async def test_blocks_and_the_compacted_past_open_in_place_and_change_nothing(long):
    async with opened(long) as me:
        await me.press("g", "j", "enter", "j")
        assert (me.controller.row.id, me.controller.row.state) == ("m1", "compacted")
        await me.press("h", "j", "j", "l", "j", "l", "j", "l", "j")
        assert (me.controller.row.id, me.controller.row.state) == ("m12", "compressed")
        await me.press("g")
        await me.click("▾ b7")
        await me.settle()
        assert "b3" not in me.screen
        assert me.session.staged() == []


async def test_sorting_and_filtering_end_with_escape(long):
    async with opened(long) as me:
        await me.press("s")
        assert me.controller.row.id == "m107"
        await me.answer("f", "failed")
        await me.press("ctrl+a")
        assert sorted(chosen(me)) == ["m117", "m132"]
        await me.answer("f", "unicorns")
        assert "No row matches" in me.screen
        await me.press("d", "enter", "escape", "escape")
        assert me.controller.arrangement.has_turns


async def test_go_to_opens_nested_blocks(long):
    async with opened(long) as me:
        await me.answer("number_sign", "m17")
        assert me.controller.row.id == "m17"
        await me.answer("number_sign", "b99")
        assert "there is no block b99" in me.screen


async def test_the_view_by_file_pins_discards_and_filters(long):
    async with opened(long) as me:
        await me.press("F", "backspace", "enter", "d", "p")
        assert {one.id for one in me.session.staged()} == {"m107", "m156"}
        assert me.session.status().pins == ("package-lock.json",)
        await me.press("enter")
        assert "history of package-lock.json" in me.screen
        assert chosen(me) == ["m113"]


async def test_a_pinned_tool_is_listed_with_what_it_protects(debugging):
    async with opened(debugging) as me:
        await me.press("T", "p", "escape", "P")
        assert "tool:bash" in me.screen
        assert "m3 m7 m11 m19" in me.screen
        await me.press("p")
        assert "Nothing is pinned" in me.screen


async def test_the_blob_browser_shows_originals_and_restores_them(debugging):
    open_session(debugging).discard("m3")
    async with opened(debugging) as me:
        await me.press("b")
        assert "Building CXX object" in me.screen
        await me.press("r")
        assert "Nothing is hidden" in me.screen


async def test_the_plots_show_the_context_and_both_runs(long):
    async with opened(long) as me:
        await me.press("C")
        assert re.search(r"84 calls · peak 29\d\.\dK", me.screen)
        await me.press("escape", "dollar_sign")
        await me.sees("fewer tokens")
        assert "░░" in me.screen


async def test_panes_adapt_to_the_width_and_zoom(debugging):
    async with opened(debugging) as me:
        timeline, detail = me.controller.timeline, me.controller.detail
        assert detail.region.y > timeline.region.y
        await me.pilot.resize_terminal(200, 50)
        await me.settle()
        assert detail.region.y == timeline.region.y
        await me.press("tab", "z")
        assert detail.region.width == 200
        await me.press("escape")
        assert timeline.region.width == 200


async def test_copy_takes_the_original_of_a_hidden_row(debugging):
    open_session(debugging).discard("m3")
    async with opened(debugging) as me:
        await me.go_to("m3")
        await me.press("y")
        assert me.app.clipboard == me.session.show("m3")


@pytest.mark.parametrize(("key", "variable"), [("o", "PAGER"), ("E", "EDITOR")])
async def test_the_pager_and_editor_get_the_original(
    key, variable, debugging, monkeypatch, tmp_path
):
    monkeypatch.setattr(
        RecallApp, "suspend", lambda app: app.batch_update()
    )  # there is no terminal
    monkeypatch.setenv(variable, """sh -c 'cp "$0" seen'""")
    async with opened(debugging) as me:
        await me.press(key)
        assert (tmp_path / "seen").read_text() == me.session.show("m28")
        monkeypatch.setenv(variable, "no-such-program")
        await me.press(key)
        assert "cannot run no-such-program" in me.screen


async def test_the_palette_and_help_list_every_action(debugging):
    async with opened(debugging) as me:
        await me.press("question_mark")
        assert set(ACTIONS.values()) <= set(me.app.screen.items)
        await me.press("escape", "colon")
        listed = [option.hit.text for option in me.app.screen.query_one(CommandList).options]
        assert sorted(listed) == sorted(action.label for action in ACTIONS.values())
        await me.press("escape")
        await me.answer("ctrl+p", "largest")
        assert me.controller.arrangement.by_size


async def test_the_palette_runs_the_whole_word_however_fast_it_is_typed(debugging):
    async with opened(debugging) as me:
        await me.go_to("m3")
        await me.type(["colon", *"disc", "enter"])
        assert len(me.session.staged()) == 1
        await me.type(["colon", *"undo", "enter"])
        assert me.session.staged() == []
        await me.type(["colon", *"[/]zzz", "enter"])
        await me.sees("No matches")


async def test_a_remapped_key_works_and_is_the_one_shown(debugging, configure):
    configure(keys={"discard": "x", "nonsense": "z"})
    async with opened(debugging) as me:
        assert "there is no action 'nonsense'" in me.screen
        await me.go_to("m3")
        await me.press("d")
        assert "x discard" in me.screen
        assert me.session.staged() == []
        await me.press("x")
        assert len(me.session.staged()) == 1


async def test_a_users_theme_is_offered_and_remembered(debugging):
    themes.user_folder().mkdir(parents=True)
    (themes.user_folder() / "mine.toml").write_text('background = "#102030"')
    async with opened(debugging) as me:
        await me.press("t", "j", "escape")
        assert me.app.theme == "dark"
        await me.press("t", "G", "enter")
        assert me.app.screen.styles.background.hex == "#102030"
    assert load_settings().theme == "mine"


@pytest.mark.parametrize("text", ['red = "no colour"', "rde = 'red'", "= ="])
def test_a_broken_theme_is_named(text):
    themes.user_folder().mkdir(parents=True)
    (themes.user_folder() / "mine.toml").write_text(text)
    with pytest.raises(RecallError, match=r"mine\.toml"):
        RecallApp(theme="mine")


async def test_no_color_leaves_no_colour(long, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with opened(long) as me:
        styles = {s.style for line in me.app.screen._compositor.render_strips() for s in line}
        assert all(c.is_default for s in styles if s for c in (s.color, s.bgcolor) if c)
        assert any(style.reverse for style in styles if style)


async def test_wide_characters_keep_the_borders_straight(tmp_path):
    async with opened(scratch_copy("translation", tmp_path)) as me:
        lines = me.screen.splitlines()
        assert any(cell_len(line) > len(line) for line in lines)
        assert {cell_len(line) for line in lines} == {80}
        assert all(line[-1] in "│╮╯" for line in lines[3:-3])


async def test_session_text_is_never_markup_or_an_escape(debugging):
    nasty = "[/bold][@click=app.quit]x[/] \x1b]0;title\x07\x1b[2J\x1b[31mred\x1b[0m\x9b"
    fake_pi.run(debugging, nasty, nasty, tool=nasty)
    fake_pi.say(debugging, f"<tag> {nasty}", "assistant")
    async with opened(debugging, (200, 50)) as me:
        assert "<tag> [/bold]" in me.screen
        for key in ("k", "T", "G", "enter", "e", "escape", "p"):
            await me.press(key)
            assert not set(me.screen) & set("\x1b\x07\x9b")
        assert "[/bold][@click=app.quit]x[/] red" in me.screen


async def test_a_tiny_terminal_still_works(long):
    async with opened(long, (20, 6)) as me:
        for key in ("a", "F", "slash", "C", "question_mark", "p", "b"):
            await me.press(key, "escape")
        await me.press("s", "d")
        assert len(me.session.staged()) == 1


async def test_what_the_model_sees_includes_a_repair(tmp_path):
    shape, path = BY_NAME["openai-lines"], tmp_path / "chat.jsonl"
    records = shape.records()
    records.remove(next(record for record in records if "tool_call_id" in record))
    path.write_bytes(shape.plain(records))
    session = open_session(path)
    session.repair()
    asked = next(iter(session.history.calls.values()))[0].input
    async with opened(path, (160, 40)) as me:
        await me.go_to(asked.id)
        await me.press("m")
        assert "This call was interrupted" in me.screen
