"""The command line. The table in `group` says which module has which subcommand.

`common` and `look` load the engine only inside functions: `--help`, `show HASH` and a cached
`status` do without it, and would take several times as long with it.
"""

import gc
import os
import sys

# Reading a session makes millions of long-lived objects, so frequent collections only waste time.
OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main() -> None:
    try:
        _prepare_streams()
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        if sys.argv[1:2] == ["status"]:  # all that it reads stays in use until it exits
            gc.disable()
        if sys.argv[1:] == ["statusline"] and not sys.stdin.isatty():
            from recall_tui.live import statusline  # a host runs it often, so it does without click

            return statusline.main()
        from recall_tui.cli.group import cli  # here, so that Ctrl-C is handled while it loads

        cli(prog_name="recall-tui")
    except KeyboardInterrupt:
        sys.exit("Aborted!")
    finally:
        gc.freeze()  # spares the collection at exit


def _prepare_streams() -> None:
    """A closed stream gets the null device, or the next file opened would take its descriptor."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
