"""Every command, by the module that has it. A module is imported only when its command is run."""

import importlib

import click

from trinitas import __version__

MODULES = {
    "serve": ["serve"],
    "memories": ["remember", "search", "recall", "call"],
    "lifecycle": ["list", "forget", "stats", "ns"],
    "repl": ["repl"],
    "token": ["token"],
    "mind": ["mind"],
    "moving": ["export", "import", "backup", "restore", "sync-export", "sync-import"],
    "thinking": ["route", "review", "reason", "distill"],
    "install": [
        "install",
        "uninstall",
        "install-skill",
        "install-hooks",
        "uninstall-hooks",
        "hook",
    ],
    "doctor": ["doctor"],
    "viewer": ["viewer"],
    "upkeep": ["reindex"],
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in MODULES.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For a name that is not known all are loaded, so that click can suggest the nearest.
        for module in [module for module, names in MODULES.items() if cmd_name in names] or MODULES:
            for value in vars(importlib.import_module(f"trinitas.cli.{module}")).values():
                if isinstance(value, click.Command) and value.name in MODULES[module]:
                    # A subcommand may share its name with a command, as `ns list` does. The first is the one.
                    self.commands.setdefault(str(value.name), value)
        return self.commands.get(cmd_name)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="trinitas")
def commands() -> None:
    """Lasting, local memory for AI agents."""
