import json
from pathlib import Path

from tests.e2e.harness import Call, Host

# The commands are the tests' own, and Codex's sandbox cannot start inside every container.
CONFIG = """\
openai_base_url = "{url}/v1"
model_context_window = {window}
approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
"""


class Codex(Host):
    name = "codex"
    window = 200_000
    model = None  # its own default

    def configure(self, url):
        chosen = f'model = "{self.model}"\n' if self.model else ""
        self.put(".codex/config.toml", chosen + CONFIG.format(url=url, window=self.window))
        self.env["CODEX_API_KEY"] = "dummy"

    def arguments(self, prompt, session):
        resume = ["resume", Path(session).stem[-36:]] if session else []
        return ["exec", "--skip-git-repo-check", *resume, prompt]

    def fork_arguments(self, prompt, session):
        return ["exec", "--skip-git-repo-check", "fork", Path(session).stem[-36:], prompt]

    def sessions(self):
        return self.find(".codex/sessions/*/*/*/rollout-*.jsonl")

    def shell(self, command):
        arguments = json.dumps({"cmd": command})
        return self.script(f"text((await tools.exec_command({arguments})).output);")

    def recall_tool(self, name, **arguments):
        result = f"await tools.mcp__recall__{name}({json.dumps(arguments)})"
        return self.script(f"text(({result}).content[0].text);")

    def script(self, source):
        """In code mode the model writes JavaScript, and that calls the tools."""
        return Call("exec", source)


HOST = Codex
