import json

from tests.hosts.harness import Call, Host


class Pi(Host):
    name = "pi"
    window = 200_000

    def configure(self, url):
        model = {"id": "scripted", "reasoning": True, "contextWindow": self.window}
        model["input"] = ["text", "image"]
        provider = {"baseUrl": url, "api": "anthropic-messages", "apiKey": "dummy"}
        providers = {"scripted": provider | {"models": [model]}}
        settings = {"defaultProvider": "scripted", "defaultModel": "scripted"}
        self.put(".pi/agent/models.json", json.dumps({"providers": providers}))
        self.put(".pi/agent/settings.json", json.dumps(settings))
        self.env |= {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}

    def arguments(self, prompt, session):
        return [*(["--session", session] if session else []), "--print", prompt]

    def sessions(self):
        return self.find(".pi/agent/sessions/*/*.jsonl")

    def shell(self, command):
        return Call("bash", {"command": command})


HOST = Pi
