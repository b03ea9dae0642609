import json
import sqlite3
from contextlib import closing

from tests.e2e.harness import Call, Host

OFFLINE = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")
DEFAULT = "claude-sonnet-4-6"  # its own choice, named here only to set the window


class OpenCode(Host):
    name = "opencode"
    window = 200_000
    tool_prefix = "recall_"
    model = None  # the default is too old to bind its thinking, so some tests choose another

    def configure(self, url):
        limit = {"limit": {"context": self.window, "output": 8_000}}
        models = dict.fromkeys([DEFAULT, self.model or DEFAULT], limit)
        provider = {"options": {"baseURL": f"{url}/v1"}, "models": models}
        config = {"provider": {"anthropic": provider}, "permission": "allow", "snapshot": False}
        config |= {"model": f"anthropic/{self.model}"} if self.model else {}
        self.env["ANTHROPIC_API_KEY"] = "dummy"
        self.put(".config/opencode/opencode.json", json.dumps(config))
        self.env |= {f"OPENCODE_DISABLE_{feature}": "1" for feature in OFFLINE}
        # At each start it tries to install its plugin library, and would wait for the network.
        self.env["npm_config_offline"] = "true"
        # A run that ends during that leaves a lock, on which the next waits a minute.
        needs = {"dependencies": {"@opencode-ai/plugin": "*"}}
        self.put(".config/opencode/node_modules/.keep", "")
        self.put(".config/opencode/package.json", json.dumps(needs))
        self.put(".config/opencode/package-lock.json", json.dumps({"packages": {"": needs}}))

    def arguments(self, prompt, session):
        return ["run", "--variant", "high", *(["--session", session] if session else []), prompt]

    def fork_arguments(self, prompt, session):
        return [*self.arguments(prompt, session), "--fork"]

    def sessions(self):
        query = "SELECT id FROM session WHERE parent_id IS NULL ORDER BY time_updated"
        with closing(sqlite3.connect(self.home / ".local/share/opencode/opencode.db")) as store:
            return [session for (session,) in store.execute(query)]

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Runs a command"})


HOST = OpenCode
