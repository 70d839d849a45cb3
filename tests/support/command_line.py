"""Parses a command line without running its command."""

from unittest.mock import patch

import click

from ralph_tui.cli.commands import cli
from ralph_tui.cli.parsing import run_command_line


def parse(words):
    """The command's name and what its function would be given; nothing for --help or --version."""
    parsed = {}

    def record(command, context):
        if not context.invoked_subcommand:
            parsed.update(context.params, command=context.info_name if context.parent else "")

    with patch.object(click.Command, "invoke", record):
        run_command_line(cli, words)
    return parsed
