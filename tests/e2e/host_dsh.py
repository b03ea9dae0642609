import json
from pathlib import Path

from tests.e2e.harness import HERE, Call, Host


class Dsh(Host):
    name = "dsh"
    window = 200_000
    tool_prefix = "mcp__recall__"

    def configure(self, url):
        model = {"id": "deepseek-v4-flash", "contextWindow": self.window, "maxTokens": 8_000}
        patch = [{"id": "llm-deepseek", "config": {"models": [model]}}]
        self.put(".dsh/cordis.patch.yml", json.dumps(patch))
        self.env |= {"DEEPSEEK_BASE_URL": f"{url}/v1", "DEEPSEEK_API_KEY": "dummy"}
        # The commands are the tests' own, and DSH's sandbox cannot start inside every container.
        self.env |= {"DSH_PERMISSION_MODE": "danger-full-access", "DSH_TELEMETRY_MODE": "DISABLED"}

    def arguments(self, prompt, session):
        if not session:
            return ["--profile", "headless", prompt]
        config = {"session": Path(session).parent.name}
        plugin = {"id": "resume", "name": str(HERE / "dsh_resume.mjs"), "config": config}
        patch = [{"id": "headless-runner", "disabled": True}, {"insert": [plugin]}]
        self.put("resume.yml", json.dumps(patch))
        return ["--profile", "headless", "--patch", str(self.home / "resume.yml"), prompt]

    def sessions(self):
        return self.find(".dsh/sessions/*/*/session*.jsonl.zstd")

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Runs a command"})


HOST = Dsh
