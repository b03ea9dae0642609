"""config: the settings in force."""

import json

import click

from recall_tui.cli.common import json_option, say, say_json, warn_of
from recall_tui.store.settings import json_schema, load_settings, user_file
from recall_tui.store.settings.keys import KEYS


@click.command()
@click.option("--schema", is_flag=True, help="Print the JSON Schema of a settings file.")
@json_option
def config(schema: bool, as_json: bool) -> None:
    """Show each setting and where its value came from.

    Example: recall-tui config --json
    """
    if schema:
        click.echo(json_schema(), nl=False)
        return
    settings = load_settings()
    warn_of(settings.warnings)
    values = {name: key.value_in(settings) for name, key in KEYS.items()}
    origins = {name: settings.origins.get(name, "default") for name in KEYS}
    if as_json:
        listed = {name: {"value": values[name], "origin": origins[name]} for name in KEYS}
        say_json({"settings": listed, "user_file": user_file(), "warnings": settings.warnings})
        return
    width = max(map(len, KEYS))
    for name, value in values.items():
        say(f"{name:{width}}  {json.dumps(value, ensure_ascii=False):10}  {origins[name]}")
    say(f"\nYour own settings go in {user_file()}")
