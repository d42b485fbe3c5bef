"""Settings: a flag beats a `TRINITAS_*` variable, which beats `config.json`, which beats the default."""

import functools
import json
import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec

from trinitas import environment
from trinitas.errors import InvalidInput
from trinitas.files import text_files

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "ibm-granite/granite-embedding-97m-multilingual-r2"
OPENAI_URL = "https://api.openai.com/v1"
REGISTRY_URL = "https://kbarbel640-del.github.io/ai-provider-registry/registry.json"
PRICES_URL = "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json"
AgentName = Literal["claude", "codex", "gemini"]
_Positive = Annotated[int, msgspec.Meta(ge=1)]
_TokenBudget = Annotated[int, msgspec.Meta(ge=200)]
# A scheme has at least two letters, which a drive on Windows has not.
_NOT_A_PATH = r"^\s*([A-Za-z][\w+.:-]+:[/\\]|(file|sqlite3?):|:memory:)|(^|[\s;])(host|dbname|password)="
_POSTGRES_SCHEMES = ("postgresql://", "postgres://")
_LONGEST_TIMEOUT_SECONDS = 2_000_000
_LARGEST_NUMBER = 1_000_000_000
_SWITCH_WORDS = {"on": True, "yes": True, "off": False, "no": False}


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """The settings, which `docs/commands.md` describes. All but the first two are keys of `config.json`."""

    home: str
    config: str
    db: str
    ns: str | None = None
    tools: str | None = None
    embeddings: str = DEFAULT_MODEL
    embeddings_model: str | None = None
    embeddings_api_key: str | None = None
    embeddings_pooling: Literal["auto", "mean", "cls", "lasttoken"] = "auto"
    embeddings_query_prefix: str | None = None
    embeddings_document_prefix: str | None = None
    detail: Literal["full", "brief"] = "full"
    fusion: Literal["score", "rrf"] = "score"
    reranker: str | None = None
    redact_secrets: bool = True
    audit_log: str = "on"
    audit_days: Annotated[float, msgspec.Meta(gt=0, le=36_500)] | None = 90.0
    turn_retention_days: Annotated[float, msgspec.Meta(ge=0)] | None = None
    backups: Annotated[int, msgspec.Meta(ge=0)] | None = 3
    team_sync: bool = True
    code_checks: bool = True
    hooks: bool = True
    learn_in_session: bool = True
    capture: Literal["all", "talk"] = "all"
    max_tokens_recall: _TokenBudget = 4000
    max_tokens_search: _TokenBudget = 8000
    max_tokens_result: _TokenBudget = 20_000
    max_content_length: _Positive = 1_000_000
    lock_timeout: Annotated[float, msgspec.Meta(gt=0)] = 15.0
    providers: str | None = None
    db_connections: Annotated[int, msgspec.Meta(ge=4)] = 20
    db_cache_mb: _Positive = 512
    registry_url: str = REGISTRY_URL
    prices_url: str = PRICES_URL
    pipeline: Literal["noop", "lesson", "atom", "scenario", "persona"] | None = "noop"
    orchestrator_agent: AgentName | None = None
    orchestrator_agent_calls: Annotated[int, msgspec.Meta(ge=0)] | None = 50
    orchestrator_agent_model: str | None = None
    orchestrator_agent_program: str | None = None
    orchestrator_api_key: str | None = None
    orchestrator_base_url: str = OPENAI_URL
    orchestrator_model: str = "gpt-5.4-mini"
    orchestrator_rpm: Annotated[int, msgspec.Meta(ge=0)] = 60
    orchestrator_max_cost: Annotated[float, msgspec.Meta(ge=0)] | None = 2.0
    orchestrator_price: Annotated[str, msgspec.Meta(pattern=r"^\d+(\.\d+)?, ?\d+(\.\d+)?$")] | None = None
    orchestrator_timeout: Annotated[float, msgspec.Meta(gt=0)] = 120.0
    orchestrator_retries: Annotated[int, msgspec.Meta(ge=0)] = 4
    read_only: bool = False
    host: str = "127.0.0.1"
    token: str | None = None
    no_auth: bool = False
    allow_host: str = ""
    allow_origin: str = ""
    tls_cert: str | None = None
    tls_key: str | None = None
    rate_limit: Annotated[int, msgspec.Meta(ge=0)] = 0
    health_path: str = "/health"
    ready_path: str = "/ready"
    session_timeout: Annotated[float, msgspec.Meta(gt=0)] = 3600.0
    shutdown_timeout: Annotated[float, msgspec.Meta(ge=0)] = 10.0
    replica: bool = False
    public_url: str | None = None
    metrics: Literal["token", "public", "off"] = "token"
    viewer: bool = True
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["warning", "info"] = "warning"
    oauth_issuer: str | None = None
    oauth_audience: str | None = None
    oauth_read_scope: str = "memory:read"
    oauth_write_scope: str = "memory:write"
    oauth_scopes: str | None = None
    oauth_subject_claim: str = "sub"
    oauth_name_claim: str = "email,preferred_username,username"
    oauth_namespaces_claim: str | None = None
    oauth_groups: str | None = None
    oauth_client_id: str | None = None
    oauth_client_secret: str | None = None
    oauth_login_client_id: str | None = None

    @property
    def uses_postgres(self) -> bool:
        """Whether `db` is the URL of a PostgreSQL database."""
        return self.db.startswith(_POSTGRES_SCHEMES)

    @property
    def db_name(self) -> str:
        """The store as it may be shown: its path, or its URL without the password."""
        return without_password(self.db) if self.uses_postgres else str(self.db_path)

    @property
    def db_path(self) -> Path:
        """The SQLite file. For PostgreSQL there is none, and this only names a store's local files."""
        if self.uses_postgres:
            return Path(self.home, f"postgresql-{zlib.crc32(self.db_name.encode(errors='replace')):08x}")
        return environment.absolute(self.db)

    @property
    def hooks_folder(self) -> Path:
        """The folder with the spool, and with each session's state and log."""
        return Path(self.home, "hooks")

    def db_identity(self) -> object:
        """Return a value that is equal for one store, and differs once its file is deleted or replaced."""
        if self.uses_postgres:
            return self.db
        path = self.db_path.resolve()
        return str(path), path.stat().st_ino if path.exists() else None

    @property
    def embeds(self) -> bool:
        """Whether memories are given vectors."""
        return self.embeddings.lower() != "off"

    @property
    def uses_layers(self) -> bool:
        """Whether `pipeline` names a layer above the lessons."""
        return self.pipeline not in (None, "noop", "lesson")

    @property
    def embeds_remotely(self) -> bool:
        """Whether `embeddings` is the URL of a service."""
        return self.embeddings.startswith(("http://", "https://"))

    @classmethod
    def load(cls, **flags: object) -> "Settings":
        """Read the settings from all sources. A flag that is None counts as not given."""
        home, config = environment.our_paths()
        types = _types()
        values: dict[str, Any] = {"home": str(home), "config": str(config), "db": str(home / "memory.db")}
        for name, (value, source) in _raw_values(config, types, flags).items():
            if name not in types:
                raise InvalidInput(f"{source} is not a setting. The settings are {', '.join(types)}.")
            if value is not None:
                values[name] = _capped(name, _convert(value, types[name], source))
        _check_db(values["db"])
        if values.get("embeddings", "").lower() == "multilingual":
            values["embeddings"] = MULTILINGUAL_MODEL
        return cls(**values)


@functools.cache
def _types() -> dict[str, Any]:
    """The type of each setting that the user can give."""
    fields = msgspec.structs.fields(Settings)
    return {field.name: field.type for field in fields if field.name not in ("home", "config")}


def split_list(setting: str | None) -> list[str]:
    """The items of a setting that holds several, separated by commas or spaces."""
    return (setting or "").replace(",", " ").split()


def without_password(url: str) -> str:
    """A PostgreSQL URL with only the parts that tell stores apart, even if its password is not escaped."""
    rest = url.partition("://")[2]
    if re.search("[?&][a-z]*password=.*@", rest):  # it is not clear which @ ends the user's name
        return "postgresql://…"
    place, _, query = rest.rpartition("@")[2].partition("?")
    kept = [one for one in query.split("&") if one.startswith(("host=", "port=", "dbname=", "schema="))]
    return f"postgresql://{place}?{'&'.join(kept)}".removesuffix("?")


def _check_db(db: str) -> None:
    """Refuse any other kind of address. The message does not repeat it, since it may hold a password."""
    if not db.startswith(_POSTGRES_SCHEMES) and re.search(_NOT_A_PATH, db):
        raise InvalidInput(
            "db must be the path of a SQLite file, such as ~/memory.db, or a URL that starts with "
            "postgresql://. Other URLs, connection strings and :memory: are not supported."
        )


def _raw_values(
    config: Path, names: Iterable[str], flags: dict[str, object]
) -> dict[str, tuple[object, str]]:
    """The winning value of each setting that was given, with its source for error messages."""
    values = {name: (value, f"{name} in {config}") for name, value in read_config(config).items()}
    for name in names:
        variable = f"TRINITAS_{name.upper()}"
        if value := environment.get(variable):
            values[name] = (value, variable)
    for name, flag in flags.items():
        if flag is not None:
            values[name] = (flag, name)
    return values


def read_config(path: Path) -> dict[str, object]:
    """The contents of `config.json`, which need not exist."""
    try:
        text = text_files.decode(path.read_bytes())
        config = json.loads(text) if text.strip() else {}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise InvalidInput(f"Cannot read {path}: {error}") from None
    if not isinstance(config, dict):
        raise InvalidInput(f"{path} must hold one JSON object.")
    return config


def _capped(name: str, value: Any) -> Any:
    """Lower a number that stands for "no limit" to one that timers and databases accept."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    return min(value, _LONGEST_TIMEOUT_SECONDS if name.endswith("_timeout") else _LARGEST_NUMBER)


def _convert(value: object, expected: Any, source: str) -> Any:
    """Convert a raw value to its setting's type. "off" unsets an optional setting."""
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    elif isinstance(value, dict) and source.startswith("oauth_groups"):
        value = json.dumps(value)
    elif expected is bool and isinstance(value, str):
        value = _SWITCH_WORDS.get(value.lower(), value)
    elif expected is str and isinstance(value, bool):
        value = "on" if value else "off"
    elif value == "off" and type(None) in get_args(expected):
        return None
    try:
        return msgspec.convert(value, expected, strict=False)
    except msgspec.ValidationError:
        raise InvalidInput(f"{source} is wrong: it must be {_allowed(expected)}.") from None


def _allowed(expected: Any) -> str:
    """Say in plain words which values a setting's type takes."""
    from msgspec import inspect  # only an error needs it

    def words(kind: inspect.Type) -> str:
        match kind:
            case inspect.UnionType():
                return ", or ".join(map(words, kind.types))
            case inspect.IntType() | inspect.FloatType():
                bounds = {"over": kind.gt, "of at least": kind.ge, "and at most": kind.le}
                noun = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
                return " ".join([noun, *(f"{word} {n:g}" for word, n in bounds.items() if n is not None)])
            case inspect.LiteralType():
                return f"one of {', '.join(map(str, kind.values))}"
            case inspect.BoolType():
                return "true or false"
            case inspect.NoneType():
                return '"off"'
            case inspect.StrType(pattern=str(pattern)):
                return f"text that matches {pattern}"
        return "text"

    return words(inspect.type_info(expected))
