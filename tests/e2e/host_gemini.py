import json
import re

from tests.e2e.harness import Call, Host


class Gemini(Host):
    name = "gemini"
    window = 1_048_576

    def configure(self, url):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
        }
        self.put(".gemini/settings.json", json.dumps(settings))
        self.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}
        self.env |= {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}

    def arguments(self, prompt, session):
        resume = ["--resume", _id_in(session)] if session else []
        # By default each prompt first goes to a router, which would take a reply of the script.
        return [*resume, "--model", "pro", "--yolo", "--prompt", prompt]

    def sessions(self):
        return self.find(".gemini/tmp/*/chats/session-*.json*")

    def shell(self, command):
        return Call("run_shell_command", {"command": command})


def _id_in(session):
    with open(session) as file:
        return re.search(r'"sessionId": ?"([^"]+)"', file.read())[1]


HOST = Gemini
