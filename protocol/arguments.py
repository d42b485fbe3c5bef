"""A function's typed parameters as a tool's arguments: their JSON Schema, and how they are read.

Schemas keep to the keywords that every host accepts: no references, unions or defaults. Reading is lenient
in the ways that models err, and strict about names, since a dropped argument would go unnoticed.
"""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal

import msgspec
from msgspec import inspect as types

from protocol import limits
from protocol.codec import decode, encode
from protocol.errors import BadArguments, Json, Unreadable

_JSON_TYPES: dict[type[types.Type], str] = {
    types.StrType: "string",
    types.LiteralType: "string",
    types.IntType: "integer",
    types.FloatType: "number",
    types.BoolType: "boolean",
    types.ListType: "array",
    types.DictType: "object",
    types.StructType: "object",
}
_OMITTED: tuple[object, ...] = (None, "", "null", ["null"], [None], [""])
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


def about(
    description: str | None = None,
    *,
    minimum: float | None = None,
    maximum: float | None = None,
    holds: Literal["json", "sentences", "count"] | None = None,
) -> msgspec.Meta:
    """Describe a parameter, in `Annotated[type, about(...)]`.

    A string that holds "json" also takes an object. A list that holds "sentences" is not split at the
    commas inside them when it arrives as one string. An integer that holds a "count" takes true for 1.
    """
    return msgspec.Meta(description=description, ge=minimum, le=maximum, extra={"holds": holds})


class Arguments:
    """The parameters of `function` after its first, which is the caller's context."""

    def __init__(self, function: Callable[..., Any], aliases: Mapping[str, str]) -> None:
        parameters = list(inspect.signature(function).parameters.values())[1:]
        fields = [
            (p.name, p.annotation) if p.default is p.empty else (p.name, p.annotation, p.default)
            for p in parameters
        ]
        self._struct = msgspec.defstruct(function.__name__, fields, kw_only=True)
        self._type = types.type_info(self._struct)
        self._aliases = aliases

    def schema(self) -> Json:
        return _schema(self._type)

    def read(self, given: object) -> Json:
        """Keyword arguments for the function, or `BadArguments`."""
        return msgspec.structs.asdict(msgspec.convert(self.tidied(given), self._struct))

    def tidied(self, given: object) -> Json:
        """The arguments that were given, as JSON with the declared names and types, or `BadArguments`."""
        tidy: Json = self._tidy({} if given in _OMITTED else given, self._type, "")
        return tidy

    def _tidy(self, value: Any, declared: types.Type, path: str) -> Any:
        kind, holds, _ = _unwrap(declared)
        if isinstance(kind, types.StructType | types.DictType):
            value = _parsed(value)
            if isinstance(value, dict):
                return self._tidy_fields(value, kind, path) if isinstance(kind, types.StructType) else value
        elif isinstance(kind, types.ListType):
            if not isinstance(value, dict):
                items = _as_list(value, holds)
                if len(items) > limits.LIST_ITEMS:
                    raise BadArguments(f"{path} has more entries than the limit of {limits.LIST_ITEMS:,}.")
                return [self._tidy(item, kind.item_type, f"{path}[{n}]") for n, item in enumerate(items)]
        elif (scalar := _as_scalar(value, kind, holds)) is not None:
            return scalar
        shown = encode(value)[:60].decode(errors="ignore")
        raise BadArguments(f"{path or 'The arguments'} must be {_expectation(kind)}, not {shown}.")

    def _tidy_fields(self, given: Json, struct: types.StructType, path: str) -> Json:
        fields = {field.name: field for field in _offered(struct)}
        prefix = f"{path}." if path else ""
        tidy: Json = {}
        for spelled, value in given.items():
            name = _WORD_START.sub("_", spelled).lower()
            name = name if name in fields else self._aliases.get(name, name)
            if name not in fields:
                raise BadArguments(_unknown(prefix + spelled[:60], name[:60], fields))
            if value is None or (value in _OMITTED and not fields[name].required):
                continue
            value = self._tidy(value, fields[name].type, prefix + name)
            if tidy.setdefault(name, value) != value:
                raise BadArguments(f"{prefix}{name} was given twice, also as {spelled}. Pass it once.")
        for name, field in fields.items():
            if field.required and name not in tidy:
                raise BadArguments(
                    f"{prefix}{name} is required. Pass {_expectation(_unwrap(field.type)[0])}."
                )
        return tidy


def _offered(struct: types.StructType) -> list[types.Field]:
    """The fields that a caller may pass: all but those marked `Meta(extra={"internal": True})`."""
    return [field for field in struct.fields if "internal" not in (getattr(field.type, "extra", None) or {})]


def _unwrap(declared: types.Type) -> tuple[types.Type, str | None, str | None]:
    """The type without its `| None`, what it holds, and its description."""
    holds = description = None
    while isinstance(declared, types.Metadata | types.UnionType):
        if isinstance(declared, types.UnionType):
            (declared,) = (option for option in declared.types if not isinstance(option, types.NoneType))
        else:
            holds = holds or (declared.extra or {}).get("holds")
            description = description or (declared.extra_json_schema or {}).get("description")
            declared = declared.type
    return declared, holds, description


def _schema(declared: types.Type) -> Json:
    kind, _, description = _unwrap(declared)
    schema: Json = {"type": _JSON_TYPES[type(kind)], "description": description}
    if isinstance(kind, types.StructType):
        schema["properties"] = {field.name: _schema(field.type) for field in _offered(kind)}
        schema["required"] = [field.name for field in kind.fields if field.required] or None
    elif isinstance(kind, types.ListType):
        schema["items"] = _schema(kind.item_type)
    elif isinstance(kind, types.LiteralType):
        schema["enum"] = list(kind.values)
    elif isinstance(kind, types.IntType | types.FloatType):
        schema |= {"minimum": kind.ge, "maximum": kind.le}
    return {keyword: value for keyword, value in schema.items() if value is not None}


def _parsed(value: Any) -> Any:
    """What a string holds as JSON, or else the value as it is."""
    try:
        return decode(value.encode()) if isinstance(value, str) else value
    except (Unreadable, UnicodeError):
        return value


def _as_list(value: Any, holds: str | None) -> list[Any]:
    if isinstance(items := _parsed(value), list):
        return [item for item in items if item is not None]
    if not isinstance(value, str):
        return [value]
    parts = re.split(r"\n|,(?=[^\s\d])" if holds == "sentences" else r"[\n,]", value)
    return [part.strip() for part in parts if part.strip()]


def _as_scalar(value: Any, kind: types.Type, holds: str | None) -> Any:
    """The value as the declared type, or None if it cannot be one."""
    if isinstance(kind, types.StrType):
        if isinstance(value, str):
            return value
        return encode(value).decode() if holds == "json" or type(value) in (int, float) else None
    if isinstance(kind, types.LiteralType):
        word = re.sub(r"[ -]", "_", str(value).strip().lower())
        return word if word in kind.values else None
    if holds == "count" and isinstance(switch := _parsed(value), bool):
        return int(switch)
    wanted = {types.IntType: int, types.FloatType: float, types.BoolType: bool}[type(kind)]
    try:
        scalar: Any = msgspec.convert(
            value.strip() if isinstance(value, str) else value, wanted, strict=False
        )
    except msgspec.ValidationError:
        return None
    low, high = getattr(kind, "ge", None), getattr(kind, "le", None)
    return scalar if (low is None or scalar >= low) and (high is None or scalar <= high) else None


def _expectation(kind: types.Type) -> str:
    if isinstance(kind, types.LiteralType):
        return "one of " + ", ".join(map(str, kind.values))
    name = _JSON_TYPES[type(kind)]
    text = f"an {name}" if name[0] in "aio" else f"a {name}"
    low, high = getattr(kind, "ge", None), getattr(kind, "le", None)
    if low is None:
        return text
    return f"{text} of at least {low}" if high is None else f"{text} from {low} to {high}"


def _unknown(path: str, name: str, fields: Mapping[str, types.Field]) -> str:
    if not fields:
        return f"Unknown argument {path}. This tool takes none."
    known = {field: field for field in fields}
    for outer, field in fields.items():
        if isinstance(kind := _unwrap(field.type)[0], types.StructType):
            known = {inner.name: f"{outer}.{inner.name}" for inner in kind.fields} | known
    return f"Unknown argument {path}.{did_you_mean(name, known)} The arguments are {', '.join(fields)}."


def did_you_mean(name: str, known: Mapping[str, str]) -> str:
    """A sentence that suggests the value of the key nearest to `name`, or "" if none is near."""
    import difflib

    nearest = difflib.get_close_matches(name, known, n=1, cutoff=0.5)
    return f" Did you mean {known[nearest[0]]}?" if nearest else ""
