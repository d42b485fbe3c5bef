"""The MCP tools, resources and prompts.

To add a tool, write one function in its toolset's module and decorate it with `@toolset.tool`. To add a
toolset, write a module with a `toolset`, and list it in `server.TOOLSETS`.

The router, import and export, and what hooks need are imported on first use, to keep the handshake quick.
"""
