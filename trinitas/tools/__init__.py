"""The MCP face of Trinitas: a module for each toolset, and `server`, which puts them in a registry."""
