"""pi loads an extension, which offers the tools and has each request rendered."""

import os
from pathlib import Path

from recall_tui.core.json_values import text_of
from recall_tui.hosts.config_files import read_json
from recall_tui.hosts.launch import Launch, Launcher, LaunchRequest
from recall_tui.hosts.pi import paths
from recall_tui.hosts.providers.network import loopback_exemption

_SHIM = Path(__file__).with_name("shim.js")


class PiLauncher(Launcher):
    batch_words = ("-p", "--print", "--mode")

    def prepare(self, request: LaunchRequest) -> Launch:
        web_proxy = text_of(read_json(paths.home() / "settings.json").get("httpProxy"))
        env = request.shim_variables | loopback_exemption({"http_proxy": web_proxy, **os.environ})
        return Launch(["--extension", str(_SHIM), *request.arguments], env)
