"""The programs that agents run in: their config files, their hooks, and a bridge to a team's server."""

# A hook names a path on this machine, so for Claude Code it goes in the file that is not committed.
PROJECT_HOOKS = {"claude-code": ".claude/settings.local.json", "devin": ".devin/config.json"}
PROJECT_MARK = "hook --scope project"
