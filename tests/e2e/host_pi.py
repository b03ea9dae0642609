import json

from tests.e2e.harness import Call, Host

# What pi 1.x and 0.73 choose by themselves. They are named here only to set their window.
DEFAULTS = ("claude-opus-5-5", "claude-opus-4-7")


class Pi(Host):
    name = "pi"
    window = 200_000

    def configure(self, url):
        limits = {model: {"contextWindow": self.window} for model in DEFAULTS}
        providers = {"anthropic": {"baseUrl": url, "modelOverrides": limits}}
        self.put(".pi/agent/models.json", json.dumps({"providers": providers}))
        self.env["ANTHROPIC_API_KEY"] = "dummy"
        self.env |= {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}

    def use(self, url, api, model):
        """Another provider's protocol and model, in place of the default."""
        models = [{"id": model, "reasoning": True, "contextWindow": self.window}]
        provider = {"baseUrl": f"{url}/v1", "api": api, "apiKey": "dummy", "models": models}
        self.put(".pi/agent/models.json", json.dumps({"providers": {"other": provider}}))
        settings = {"defaultProvider": "other", "defaultModel": model}
        self.put(".pi/agent/settings.json", json.dumps(settings))

    def arguments(self, prompt, session):
        return [*(["--session", session] if session else []), "--print", prompt]

    def fork_arguments(self, prompt, session):
        return ["--fork", session, "--print", prompt]

    def sessions(self):
        return self.find(".pi/agent/sessions/*/*.jsonl")

    def shell(self, command):
        return Call("bash", {"command": command})


HOST = Pi
