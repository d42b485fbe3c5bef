"""The files of other memory servers."""

from collections.abc import Iterator
from typing import Any, NamedTuple, get_args

import msgspec

from trinitas.errors import InvalidInput
from trinitas.exchange.formats.base import JsonReader, parse_labels, parse_metadata, parse_time
from trinitas.exchange.items import ImportedRecord, Item, Located, PendingLink, Supersession, foreign
from trinitas.records import Role
from trinitas.results.budget import Json
from trinitas.store import sources


class _Entity(msgspec.Struct, rename="camel"):
    name: str
    entity_type: str | None = None
    observations: list[str] | None = None


class _Relation(msgspec.Struct, rename={"source": "from", "relation": "relationType"}):
    source: str
    to: str
    relation: str = "related"


class KnowledgeGraph(JsonReader):
    """Reads each entity as one memory, and each relation as a link and a sentence that search can find."""

    name = "the official memory server"
    _ORIGIN = "server-memory"
    _KEY_ALIASES = (
        ("entityName", "name"),
        ("from_id", "from"),
        ("to_id", "to"),
        ("relation_type", "relationType"),
    )

    def __init__(self) -> None:
        self._entities: dict[str, bytes] = {}
        self._relations: list[tuple[str, _Relation]] = []

    def recognises(self, value: Json) -> bool:
        return value.get("type") in ("entity", "relation") and "trinitas" not in value

    def parse(self, value: Json) -> Iterator[Item]:
        value = {usual: value[alias] for alias, usual in self._KEY_ALIASES if alias in value} | value
        if value.get("type") == "relation":
            yield self._parse_relation(msgspec.convert(value, _Relation))
        else:
            yield self._parse_entity(msgspec.convert(value, _Entity))

    def _parse_relation(self, relation: _Relation) -> ImportedRecord:
        self._relations.append((self.location, relation))
        sentence = f"{relation.source} {relation.relation.replace('_', ' ')} {relation.to}"
        return foreign(self._ORIGIN, sentence, None, type="relation", content=sentence)

    def _parse_entity(self, entity: _Entity) -> ImportedRecord:
        observations = [line for line in entity.observations or () if line.strip()]
        content = "\n".join(observations) or entity.name
        tags = [entity.entity_type] if entity.entity_type else []
        imported = foreign(
            self._ORIGIN, entity.name, None, type="entity", title=entity.name, content=content, tags=tags
        )
        (source,) = imported.sources
        self._entities[entity.name] = source
        # The stamp changes with the content, so a later copy of the file adds its new observations.
        imported.sources[source] = sources.foreign(self._ORIGIN, content).hex()
        imported.sources[sources.foreign(self._ORIGIN, f"{entity.name}\n{content}")] = None
        imported.slot = source
        imported.on_change = "append"
        return imported

    def finish(self) -> Iterator[Located]:
        for location, relation in self._relations:
            source, target = self._entities.get(relation.source), self._entities.get(relation.to)
            if source and target:
                yield location, PendingLink(source, target, relation.relation)


class _Row(msgspec.Struct):
    """A capture or a message from tdai, or a memory from mcp-memory-service."""

    content: str
    id: str | int | None = None
    type: str | None = None
    memory_type: str | None = None
    session_key: str | None = None
    agent_id: str | None = None
    capture_id: str | int | None = None
    role: str | None = None
    content_hash: Any = None
    store: str | None = None
    tags: Any = None
    metadata: Any = None
    created_at: Any = None
    updated_at: Any = None


class _TdaiMessage(NamedTuple):
    location: str
    sequence: int
    capture_id: str | int
    turn: ImportedRecord


class Tdai(JsonReader):
    """Reads captures as memories. Messages become turns, in the namespace of the capture they belong to."""

    name = "tdai"

    def __init__(self) -> None:
        self._namespaces: dict[object, str | None] = {}
        self._messages: list[_TdaiMessage] = []

    def recognises(self, value: Json) -> bool:
        return "content" in value and ("session_key" in value or "capture_id" in value)

    def parse(self, value: Json) -> Iterator[Item]:
        row = msgspec.convert(value, _Row)
        if row.capture_id is None:
            yield self._parse_capture(row, value)
            return
        turn = self._parse_message(row)
        sequence = msgspec.convert(value.get("seq") or 0, int, strict=False)
        self._messages.append(_TdaiMessage(self.location, sequence, row.capture_id, turn))

    def _parse_capture(self, row: _Row, value: Json) -> ImportedRecord:
        created_at = parse_time(row.created_at, "created_at")
        self._namespaces[row.id] = row.session_key
        owners = {key: value[key] for key in ("team_id", "user_id", "task_id") if value.get(key)}
        return foreign(
            "tdai",
            f"{row.id} {row.content}",
            created_at,
            ns=row.session_key,
            type=row.type or None,
            content=row.content,
            agent_id=row.agent_id,
            tags=parse_labels(row.tags),
            metadata=parse_metadata(row.metadata) | owners,
        )

    def _parse_message(self, row: _Row) -> ImportedRecord:
        has_known_role = row.role in get_args(Role)
        return foreign(
            "tdai",
            f"{row.id} {row.content}",
            parse_time(row.created_at, "created_at"),
            type="turn",
            content=row.content,
            session_id=str(row.capture_id),
            role=row.role if has_known_role else "user",
            speaker=None if has_known_role else row.role,
        )

    def finish(self) -> Iterator[Located]:
        for message in sorted(self._messages, key=lambda message: message.sequence):
            message.turn.record.ns = self._namespaces.get(message.capture_id) or ""
            yield message.location, message.turn


class MemoryService(JsonReader):
    """Reads each memory as it is, in the namespace of its `store`. One names its successor by a hash."""

    name = "mcp-memory-service"

    def __init__(self) -> None:
        self._sources: dict[tuple[str, str], bytes] = {}
        """By the namespace and the content's hash."""
        self._replaced: list[tuple[str, str, bytes, str]] = []
        """The location, namespace and source of each superseded memory, and its successor's hash."""

    def recognises(self, value: Json) -> bool:
        return "content" in value and ("content_hash" in value or "memory_type" in value)

    def parse(self, value: Json) -> Iterator[Item]:
        row = msgspec.convert(value, _Row)
        ns = "" if row.store == "default" else row.store or ""
        metadata = parse_metadata(row.metadata)
        imported = foreign(
            self.name,
            row.content,
            parse_time(row.created_at, "created_at"),
            parse_time(row.updated_at, "updated_at"),
            ns=ns,
            type=row.memory_type or None,
            content=row.content,
            tags=parse_labels(row.tags),
            metadata=metadata,
        )
        (source,) = imported.sources
        self._sources[ns, str(row.content_hash)] = source
        if metadata.get("superseded_by"):
            self._replaced.append((self.location, ns, source, str(metadata["superseded_by"])))
        yield imported

    def finish(self) -> Iterator[Located]:
        for location, ns, source, successor_hash in self._replaced:
            yield location, Supersession(ns, source, self._sources.get((ns, successor_hash)))


class _ManagerRow(msgspec.Struct, rename="pascal"):
    id: str | int
    content: str
    namespace: str | None = None
    agent_id: str | None = None
    type: str | None = None
    title: str | None = None
    metadata: Any = None
    tags: Any = None
    refs: Any = None
    importance: float | None = None
    pin: bool | None = None
    archived: bool | None = None
    created_at: Any = None
    updated_at: Any = None
    expires_at: Any = None


class MemoryManager(JsonReader):
    """Reads memories with their ids, since programs that were written for that server refer to them."""

    name = "McpMemoryManager"

    def recognises(self, value: Json) -> bool:
        return "Id" in value and "Content" in value

    def parse(self, value: Json) -> Iterator[Item]:
        row = msgspec.convert(value, _ManagerRow, strict=False)
        if row.importance is not None and not row.importance >= 0:
            raise InvalidInput("Importance must be a number of at least 0.")
        importance, fields = row.importance, parse_metadata(row.metadata)
        if importance is not None and importance > 1:  # our scale ends at 1, so the original is kept too
            fields = fields | {"importance": importance}
            importance = 1.0
        imported = foreign(
            "mcp-memory-manager",
            str(row.id),
            parse_time(row.created_at, "CreatedAt"),
            parse_time(row.updated_at, "UpdatedAt"),
            ns=row.namespace,
            type=row.type or None,
            title=row.title,
            content=row.content,
            agent_id=row.agent_id,
            metadata=fields,
            tags=parse_labels(row.tags),
            refs=parse_labels(row.refs),
            importance=importance,
            pinned=row.pin,
            archived=row.archived,
            expires_at=parse_time(row.expires_at, "ExpiresAt"),
        )
        imported.record.id = str(row.id)
        imported.has_own_id = True
        yield imported
