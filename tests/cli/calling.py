"""Call a tool as a command does."""

from trinitas.cli.stores import Stores


def use_tool(memory, name, arguments):
    return Stores(memory).use_here(name, arguments)
