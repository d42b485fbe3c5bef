"""Our rules in the hosts' permissions.

Claude Code's let the two tools for learning run unasked, and only the user's yes adds them. OpenCode runs
every tool unasked, so it gets a rule to ask before `forget`.
"""

from fnmatch import fnmatchcase
from typing import Any

from trinitas.files.json_fields import object_in
from trinitas.install.config_files import SERVER_NAME, drop_if_empty, ensure_child

HOST_ID = "claude-code"
LEARNING_TOOLS = ("layer_extract", "layer_submit")
RULES = [f"mcp__{SERVER_NAME}__{tool}" for tool in LEARNING_TOOLS]
_FOR_EVERY_TOOL = (f"mcp__{SERVER_NAME}", f"mcp__{SERVER_NAME}__*")
_OPENCODES_FORGET = f"{SERVER_NAME}_forget"


def allowed(config: dict[str, Any]) -> list[Any]:
    """Return the rules by which a config allows tools."""
    rules = object_in(config, "permissions").get("allow")
    return rules if isinstance(rules, list) else []


def missing(config: dict[str, Any]) -> list[str]:
    """Return those of our rules that a config still needs."""
    rules = allowed(config)
    return [rule for rule in RULES if not any(one in rules for one in (rule, *_FOR_EVERY_TOOL))]


def add(config: dict[str, Any]) -> None:
    ensure_child(ensure_child(config, "permissions"), "allow", list).extend(missing(config))


def remove(config: dict[str, Any]) -> None:
    if any(rule in RULES for rule in allowed(config)):
        config["permissions"]["allow"] = [rule for rule in allowed(config) if rule not in RULES]
        drop_if_empty(config["permissions"], "allow")
        drop_if_empty(config, "permissions")


def ask_before_forget(config: dict[str, Any]) -> None:
    """Give OpenCode its rule, unless the user has chosen otherwise. The last rule that matches wins there."""
    rules = config.get("permission", {})
    if isinstance(rules, dict):
        matching = [rule for rule in rules.items() if fnmatchcase(_OPENCODES_FORGET, rule[0])]
        if matching in ([], [("*", "allow")]):
            config["permission"] = rules | {_OPENCODES_FORGET: "ask"}


def stop_asking_before_forget(config: dict[str, Any]) -> None:
    if object_in(config, "permission").get(_OPENCODES_FORGET) == "ask":
        del config["permission"][_OPENCODES_FORGET]
        drop_if_empty(config, "permission")
