import json
import re
from pathlib import Path

from tests.e2e.harness import Call, Host


class Claude(Host):
    name = "claude"
    window = 200_000
    tool_prefix = "mcp__recall__"

    def configure(self, url):
        self.put(".claude.json", json.dumps({"hasCompletedOnboarding": True}))
        permissions = {"defaultMode": "default", "allow": ["Bash", "Read", "Write"]}
        self.put(".claude/settings.json", json.dumps({"permissions": permissions}))
        self.env |= {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_AUTO_COMPACT_WINDOW": str(self.window),
            "DISABLE_AUTOUPDATER": "1",
        }

    def arguments(self, prompt, session):
        return [*(["--resume", Path(session).stem] if session else []), "--print", prompt]

    def fork_arguments(self, prompt, session):
        return ["--fork-session", *self.arguments(prompt, session)]

    def sessions(self):
        return self.find(".claude/projects/*/*.jsonl")

    def place_for(self, id):
        """Where the host looks for this session of the project. The folder is made."""
        folder = self.home / ".claude/projects" / re.sub(r"[^a-zA-Z0-9]", "-", str(self.project))
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{id}.jsonl"

    def shell(self, command):
        return Call("Bash", {"command": command})


HOST = Claude
