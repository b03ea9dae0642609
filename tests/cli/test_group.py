import click

from recall_tui.cli.group import cli


def test_the_list_of_commands_says_what_each_commands_own_help_says():
    context = click.Context(cli)
    listed = {item.value: item.help for item in cli.shell_complete(context, "")}
    own = {name: cli.get_command(context, name).get_short_help_str(99) for name in listed}
    assert listed == own
    assert all(summary in cli.get_help(context) for summary in ("Take pins away.", "Look after"))
