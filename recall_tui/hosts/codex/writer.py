"""`codex exec` as a writer of summaries.

Codex has no switch for all tools, and ignoring the user's config would lose their provider. So
each source of tools is turned off by itself: features, MCP servers, and the model's catalogue.
"""

import json
import re
import subprocess
from typing import Any

from recall_tui.core.errors import RecallError
from recall_tui.core.json_values import object_of, text_of
from recall_tui.hosts.codex.launch import config_flags
from recall_tui.hosts.writer import HostSummariser, Invocation, SummariserRequest, events

_FLAGS = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only")
_FEATURES = (
    "apps", "browser_use", "code_mode", "code_mode_only", "computer_use", "daemon_auto_start",
    "goals", "hooks", "image_generation", "memories", "multi_agent", "multi_agent_v2", "plugins",
    "shell_snapshot", "shell_tool", "sleep_tool", "tool_suggest", "unbounded_connection_retries",
    "unified_exec", "view_image",
)  # fmt: skip
_SETTINGS = (
    *(f"features.{name}=false" for name in _FEATURES),
    "agents.enabled=false",
    'approval_policy="never"',
    'developer_instructions=""',
    "notify=[]",
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "tools.experimental_request_user_input.enabled=false",
    "tools.update_plan.enabled=false",
    'web_search="disabled"',
)
_WITHOUT_TOOLS: dict[str, object] = {
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "multi_agent_version": None,
    "supports_search_tool": False,
    "tool_mode": None,
}
_WORD_JOINER = "\u2060"
_QUERY_SECONDS = 30


class CodexSummariser(HostSummariser):
    program = "codex"

    def invocation(self, request: SummariserRequest) -> Invocation:
        catalogue, instructions = request.scratch / "models.json", request.scratch / "prompt.md"
        models = object_of(_query(request, "debug", "models")).get("models", [])
        catalogue.write_text(json.dumps({"models": [one | _WITHOUT_TOOLS for one in models]}))
        instructions.write_text(request.instructions, encoding="utf-8")
        servers = (_toml(server["name"]) for server in _query(request, "mcp", "list", "--json"))
        settings = (
            *_SETTINGS,
            f"mcp_servers={{{','.join(f'{name}={{enabled=false}}' for name in servers)}}}",
            f"model_catalog_json={_toml(catalogue)}",
            f"model_instructions_file={_toml(instructions)}",
        )
        # With no execution environment, a tool that a later version adds has nowhere to run.
        return Invocation(
            [*_FLAGS, *config_flags(settings), "-"], {"CODEX_EXEC_SERVER_URL": "none"}
        )

    def escape(self, prompt: str) -> str:
        """`$name` would have the user's skill of that name read and sent."""
        return re.sub(r"\$(?=[\w:-])", f"${_WORD_JOINER}", prompt)

    def reply(self, output: str) -> str:
        text = ""
        for event in events(output):
            match event:
                case {"type": "item.completed", "item": {"type": "agent_message", "text": said}}:
                    text = text_of(said)
                case {"type": "turn.failed", "error": {"message": message}}:
                    raise RecallError(text_of(message))
        return text.replace(_WORD_JOINER, "")


def _query(request: SummariserRequest, *command: str) -> Any:
    try:
        answer = subprocess.run(
            [request.program, *config_flags(_SETTINGS), *command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd=request.folder,
            env=request.env,
            timeout=_QUERY_SECONDS,
            check=True,
        )
        return json.loads(answer.stdout)
    except (subprocess.SubprocessError, ValueError) as error:
        raise RecallError(
            f"`codex {' '.join(command)}` failed, so its tools cannot be turned off; update Codex"
        ) from error


def _toml(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)
