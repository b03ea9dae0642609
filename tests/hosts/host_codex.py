from pathlib import Path

from tests.hosts.harness import Call, Host

# The commands are the tests' own, and Codex's sandbox cannot start inside every container.
CONFIG = """\
model = "gpt-5.5"
model_provider = "scripted"
model_context_window = {window}
approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
"""


class Codex(Host):
    name = "codex"
    window = 200_000

    def configure(self, url):
        self.put(".codex/config.toml", CONFIG.format(url=url, window=self.window))
        self.env["SCRIPTED_KEY"] = "dummy"

    def arguments(self, prompt, session):
        resume = ["resume", Path(session).stem[-36:]] if session else []
        return ["exec", "--skip-git-repo-check", *resume, prompt]

    def sessions(self):
        return self.find(".codex/sessions/*/*/*/rollout-*.jsonl")

    def shell(self, command):
        return Call("exec_command", {"cmd": command})


HOST = Codex
