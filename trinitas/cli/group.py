"""Every command, by what a person wants to do. A command's module is imported only when it is run."""

import importlib

import click
from click.shell_completion import CompletionItem

from trinitas import __version__

SECTIONS = {
    "Set up": [
        ("install", "install", "Connect your agents: the server, hooks and skill."),
        ("learn", "learn", "Read this project's past, and learn your lessons."),
        ("doctor", "doctor", "Check everything, and say how to fix what is wrong."),
        ("uninstall", "install", "Take out what install added."),
        ("install-hooks", "install", "Add only the hooks."),
        ("uninstall-hooks", "install", "Take out only the hooks."),
        ("install-skill", "install", "Add only the skill."),
    ],
    "See what your agents are told": [
        ("lessons", "lessons", "List, edit and enforce what you have asked for."),
        ("report", "payoff", "Say whether the lessons pay."),
        ("viewer", "viewer", "Look through the memory in your browser."),
        ("injected", "timeline", "Show what hooks told a session, and why."),
        ("quiet", "quiet", "List what is no longer told, since nobody used it."),
        ("unquiet", "quiet", "Have it told again."),
    ],
    "Find something": [
        ("search", "memories", "Find the memories that bear on a question."),
        ("recall", "memories", "Print whole memories, or the briefing."),
        ("show", "edit", "Print one memory."),
        ("list", "housekeeping", "List the newest memories."),
        ("timeline", "timeline", "Show sessions, commits and notes in order of time."),
        ("sessions", "timeline", "Show what the latest sessions did."),
        ("stats", "housekeeping", "Count what is stored, and what takes the room."),
    ],
    "Add, change and forget": [
        ("remember", "memories", "Store a memory."),
        ("edit", "edit", "Change a memory."),
        ("pin", "edit", "Put a memory in every briefing."),
        ("unpin", "edit", "Undo pin."),
        ("tidy", "tidy", "Settle stale, conflicting and duplicate notes."),
        ("forget", "forget", "Erase a memory or a session for good."),
        ("cleanup", "cleanup", "Let old turns go, and keep what was learnt."),
        ("mind", "mind", "Make a folder of notes and documents searchable."),
        ("ns", "namespaces", "List, merge and name projects' namespaces."),
    ],
    "Share with your machines and your team": [
        ("sync", "sync", "Sync your own machines, and settle conflicts."),
        ("sync-export", "team_sync", "Write the project's decisions into its repository."),
        ("sync-import", "team_sync", "Read what the team has written there."),
        ("team", "team", "List or leave the projects on a team's server."),
        ("login", "login", "Log in to a team's server."),
        ("logout", "login", "Log out of it."),
    ],
    "Move and back up": [
        ("import", "import_export", "Read an export, a transcript or another tool's data."),
        ("export", "import_export", "Write memories as JSON or Markdown."),
        ("backup", "import_export", "Make a checked copy of the database."),
        ("restore", "import_export", "Put a backup in place."),
        ("copy", "import_export", "Move a store between SQLite and PostgreSQL."),
        ("reindex", "reindex", "Rebuild the indexes, and free space."),
    ],
    "Think with a model": [
        ("review", "workflows", "Review a file from several perspectives."),
        ("reason", "workflows", "Think a problem through."),
        ("distill", "workflows", "Distil memories into facts, topics and a persona."),
        ("route", "route", "Recommend a model for a kind of task."),
    ],
    "Run a server, or script it": [
        ("serve", "serve", "Serve MCP clients, on any mix of transports."),
        ("token", "token", "Print or manage the tokens for the network."),
        ("audit", "audit", "Print the audit log."),
        ("call", "memories", "Call any MCP tool."),
        ("repl", "repl", "Store and search at a prompt."),
        ("hook", "install", "Answer a host's event. Hosts run this."),
    ],
}
"""Under each heading of the help: a command's name, its module, and its line there."""
MODULES = {name: module for section in SECTIONS.values() for name, module, _ in section}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # An unknown name loads every command, so that click can suggest the nearest.
        for name in [cmd_name] if cmd_name in MODULES else MODULES:
            defined = vars(importlib.import_module(f"trinitas.cli.{MODULES[name]}")).values()
            # A subcommand may share a command's name, as `ns list` does. The first one defined wins.
            self.commands[name] = next(
                one for one in defined if isinstance(one, click.Command) and one.name == name
            )
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, MODULES))
        for heading, section in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), line) for name, _, line in section])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        rows = (row for section in SECTIONS.values() for row in section)
        names = [CompletionItem(name, help=line) for name, _, line in rows if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)


@click.group(
    cls=_LazyGroup, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="trinitas")
@click.pass_context
def commands(context: click.Context) -> None:
    """Lasting, local memory for AI agents. With no command, it shows where this project stands."""
    if context.invoked_subcommand is None:
        from trinitas.cli import status

        status.show()
