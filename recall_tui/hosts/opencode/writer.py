"""`opencode run` as a writer of summaries.

Even with `--pure` it loads the plugins and MCP servers of the user's config. So it gets an empty
config folder, and is told only which providers and model the user has set up.
"""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from recall_tui.core.content import Json
from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import object_of, only, text_of
from recall_tui.hosts.config_files import read_settings
from recall_tui.hosts.writer import HostSummariser, Invocation, SummariserRequest, events

_AGENT = "recall-writer"
_KEPT = ("model", "provider", "enabled_providers", "disabled_providers")
_FIXED = {"share": "disabled", "snapshot": False, "autoupdate": False}
_ENV = {
    "OPENCODE_DB": ":memory:",
    "OPENCODE_CONFIG": "",
    "OPENCODE_DISABLE_AUTOCOMPACT": "1",
    "OPENCODE_DISABLE_CLAUDE_CODE": "1",
    "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1",
    "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
    "npm_config_offline": "true",  # or it downloads its plugin library into each new folder
}
# The last of them is where it looks for `~/.opencode`; log-ins are in its data folder, which stays.
_FOLDERS = ("XDG_CONFIG_HOME", "OPENCODE_CONFIG_DIR", "OPENCODE_TEST_HOME")


class OpenCodeSummariser(HostSummariser):
    program = "opencode"

    def invocation(self, request: SummariserRequest) -> Invocation:
        config = _recent_model(request.env)
        for layer in _layers(request.env):
            config = _merged(config, only(layer, *_KEPT))
        agent = {"mode": "primary", "prompt": request.instructions, "permission": {"*": "deny"}}
        config |= _FIXED | {"agent": {_AGENT: agent}}
        env = _ENV | dict.fromkeys(_FOLDERS, str(request.scratch))
        # Without a title, it would send the prompt a second time to have one made.
        arguments = ["run", "--pure", "--format", "json", "--agent", _AGENT, "--title", "summary"]
        return Invocation(arguments, env | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)})

    def reply(self, output: str) -> str:
        text = ""
        for event in events(output):
            match event:
                case {"type": "text", "part": {"text": said}}:
                    text = text_of(said)
                case {"type": "error", "error": {"data": {"message": message}}}:
                    raise RecallError(text_of(message))
        return text


def _layers(env: Mapping[str, str]) -> Iterator[Json]:
    """The user's config, in the order in which OpenCode merges it."""
    names = ("opencode.json", "opencode.jsonc")
    main = Path(env.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode"
    others = filter(None, (str(Path.home() / ".opencode"), env.get("OPENCODE_CONFIG_DIR")))
    files = (
        *(main / name for name in ("config.json", *names)),
        Path(env.get("OPENCODE_CONFIG", "")),
        *(Path(folder, name) for folder in others for name in names),
    )
    for file in filter(Path.is_file, files):
        yield _parse(read_settings(file).removeprefix("\ufeff"), file.parent.absolute())
    yield _parse(env.get("OPENCODE_CONFIG_CONTENT", ""), Path.cwd())


def _parse(text: str, folder: Path) -> Json:
    """A `{file:…}` reference is relative to its config file, which the writer does not read."""
    import json5  # slow to load, and needed only once a summary is asked for

    prefix = json.dumps(str(folder))[1:-1]
    text = re.sub(r"\{file:(?![/~])", lambda _: f"{{file:{prefix}/", text)
    try:
        return object_of(json5.loads(text.strip() or "{}"))
    except ValueError:
        raise RecallError(f"OpenCode's config in {folder} is not valid JSON; correct it") from None


def _recent_model(env: Mapping[str, str]) -> Json:
    """Named outright: if a plugin provides it, OpenCode must fail, not turn to another provider."""
    file = Path(env.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "opencode/model.json"
    match _parse(read_settings(file), file.parent):
        case {"recent": [{"providerID": provider, "modelID": model}, *_]}:
            return {"model": f"{provider}/{model}"}
    return {}


def _merged(under: Json, over: Json) -> Json:
    return under | {
        key: _merged(object_of(under.get(key)), value) if isinstance(value, dict) else value
        for key, value in over.items()
    }
