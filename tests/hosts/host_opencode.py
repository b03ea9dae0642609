import json
import sqlite3
from contextlib import closing

from tests.hosts.harness import Call, Host

OFFLINE = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")


class OpenCode(Host):
    name = "opencode"
    window = 200_000

    def configure(self, url):
        provider = {
            "npm": "@ai-sdk/anthropic",
            "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
            "models": {"model": {"limit": {"context": self.window, "output": 8_000}}},
        }
        config = {"model": "scripted/model", "provider": {"scripted": provider}}
        config |= {"permission": "allow", "snapshot": False}
        self.put(".config/opencode/opencode.json", json.dumps(config))
        self.env |= {f"OPENCODE_DISABLE_{feature}": "1" for feature in OFFLINE}
        # At each start it tries to install its plugin library, and would wait for the network.
        self.env["npm_config_offline"] = "true"

    def arguments(self, prompt, session):
        return ["run", *(["--session", session] if session else []), prompt]

    def sessions(self):
        query = "SELECT id FROM session WHERE parent_id IS NULL ORDER BY time_updated"
        with closing(sqlite3.connect(self.home / ".local/share/opencode/opencode.db")) as store:
            return [session for (session,) in store.execute(query)]

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Runs a command"})


HOST = OpenCode
