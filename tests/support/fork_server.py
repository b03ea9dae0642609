"""Runs commands in forks of one process that has imported the program, which is most of their time.

Each command is still a process of its own, with its arguments, environment, folder and streams.
"""

import json
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

SECONDS = 120


class ForkServer(subprocess.Popen):
    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        super().__init__([sys.executable, "-P", __file__], **pipes)

    def run(self, words):
        """Like `subprocess.run` of `python -m recall_tui`, with its output captured as text."""
        with TemporaryDirectory() as folder:
            outputs = [f"{folder}/out", f"{folder}/err"]
            request = [words, dict(os.environ), str(Path.cwd()), outputs]
            print(json.dumps(request), file=self.stdin, flush=True)
            status = int(self.stdout.readline())
            texts = (Path(output).read_text(encoding="utf-8") for output in outputs)
            return subprocess.CompletedProcess(words, status, *texts)


def become_the_command(words, environment, folder, outputs):
    signal.alarm(SECONDS)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for descriptor, path in enumerate([os.devnull, *outputs]):
        with open(path, "wb" if descriptor else "rb") as file:
            os.dup2(file.fileno(), descriptor)
    sys.argv[1:] = words
    runpy.run_module("recall_tui", run_name="__main__")


def serve():
    for package in map(import_module, ("recall_tui.cli", "recall_tui.session")):
        for module in pkgutil.iter_modules(package.__path__):
            import_module(f"{package.__name__}.{module.name}")
    import_module("recall_tui.session.writer")._SETTLE_SECONDS = 0
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            become_the_command(*json.loads(line))
            return
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    serve()
