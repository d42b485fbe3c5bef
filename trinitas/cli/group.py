"""Every command, by the module that has it. A module is imported only when its command is run."""

import importlib

import click

from trinitas import __version__

MODULES = {
    "serve": ["serve"],
    "memories": ["remember", "search", "recall", "call"],
    "housekeeping": ["list", "stats"],
    "forget": ["forget"],
    "namespaces": ["ns"],
    "edit": ["show", "edit", "pin", "unpin"],
    "tidy": ["tidy"],
    "learn": ["learn"],
    "lessons": ["lessons"],
    "payoff": ["report"],
    "quiet": ["quiet", "unquiet"],
    "timeline": ["timeline", "sessions", "injected"],
    "repl": ["repl"],
    "token": ["token"],
    "audit": ["audit"],
    "login": ["login", "logout"],
    "team": ["team"],
    "sync": ["sync"],
    "mind": ["mind"],
    "import_export": ["export", "import", "backup", "restore", "copy"],
    "team_sync": ["sync-export", "sync-import"],
    "route": ["route"],
    "workflows": ["review", "reason", "distill"],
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
    "reindex": ["reindex"],
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in MODULES.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        modules = [module for module, names in MODULES.items() if cmd_name in names]
        # An unknown name loads every module, so that click can suggest the nearest command.
        for module in modules or MODULES:
            self._load(module)
        return self.commands.get(cmd_name)

    def _load(self, module: str) -> None:
        for value in vars(importlib.import_module(f"trinitas.cli.{module}")).values():
            if isinstance(value, click.Command) and value.name in MODULES[module]:
                # A subcommand may share a command's name, as `ns list` does. The first one defined wins.
                self.commands.setdefault(str(value.name), value)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="trinitas")
def commands() -> None:
    """Lasting, local memory for AI agents."""
