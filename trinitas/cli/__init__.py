"""The console scripts. They import nothing until they know the command, since hosts wait for each start."""


def main() -> None:
    from trinitas.cli.common import run
    from trinitas.cli.group import commands

    run(commands)


def serve_main() -> None:
    from trinitas.cli.common import run
    from trinitas.cli.serve import serve

    run(serve)
