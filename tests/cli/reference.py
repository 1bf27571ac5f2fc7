"""The reference part of docs/commands.md, made from the commands. Run this module to rewrite it."""

from pathlib import Path

import click

from wildgecu_tui.cli.main import main

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
HEADING = "## Reference\n"


def entries(group, context):
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        inner = click.Context(command, context, info_name=name)
        is_group = isinstance(command, click.Group)
        if not command.hidden and (not is_group or command.invoke_without_command):
            yield entry(command, inner)
        if is_group:
            yield from entries(command, inner)


def entry(command, context):
    arguments = [p.make_metavar(context) for p in command.params if isinstance(p, click.Argument)]
    own = [p for p in command.params if isinstance(p, click.Option) and not p.name.startswith("global_")]
    records = filter(None, (option.get_help_record(context) for option in own))
    options = "".join(f"\n- `{flags}` {text}".rstrip() for flags, text in records)
    words = " ".join(command.help.partition("\b")[0].split())  # after that come examples, laid out by hand
    title = " ".join([context.command_path.removeprefix("wildgecu "), *arguments])
    return f"\n### `{title}`\n\n{words}\n{options}".rstrip() + "\n"


def current_page():
    introduction = PAGE.read_text(encoding="utf-8").partition(HEADING)[0]
    return introduction + HEADING + "".join(entries(main, click.Context(main, info_name="wildgecu")))


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
