"""The files of other memory servers."""

from collections.abc import Iterator
from typing import Any, get_args

import msgspec

from trinitas.errors import InvalidInput
from trinitas.exchange.formats.reader import Json, Reader, labels, metadata, when
from trinitas.exchange.items import ImportedRecord, Item, Located, PendingLink, foreign, source_of
from trinitas.records import Role


class _Entity(msgspec.Struct, rename="camel"):
    name: str
    entity_type: str | None = None
    observations: list[str] | None = None


class _Relation(msgspec.Struct, rename={"source": "from", "relation": "relationType"}):
    source: str
    to: str
    relation: str = "related"


class KnowledgeGraph(Reader):
    """An entity becomes one memory. A relation becomes a link, and a sentence by which it can be found."""

    name = "the official memory server"
    _ORIGIN = "server-memory"
    _OTHER_KEYS = (
        ("entityName", "name"),
        ("from_id", "from"),
        ("to_id", "to"),
        ("relation_type", "relationType"),
    )

    def __init__(self) -> None:
        self._entities: dict[str, bytes] = {}
        self._relations: list[tuple[str, _Relation]] = []

    @staticmethod
    def recognises(value: Json) -> bool:
        return value.get("type") in ("entity", "relation") and "trinitas" not in value

    def take(self, value: Json) -> Iterator[Item]:
        value = {usual: value[other] for other, usual in self._OTHER_KEYS if other in value} | value
        if value.get("type") == "relation":
            relation = msgspec.convert(value, _Relation)
            self._relations.append((self.where, relation))
            sentence = f"{relation.source} {relation.relation.replace('_', ' ')} {relation.to}"
            yield foreign(self._ORIGIN, sentence, None, type="relation", content=sentence)
            return
        entity = msgspec.convert(value, _Entity)
        content = "\n".join(filter(str.strip, entity.observations or ())) or entity.name
        tags = [entity.entity_type] if entity.entity_type else []
        arrival = foreign(
            self._ORIGIN, entity.name, None, type="entity", title=entity.name, content=content, tags=tags
        )
        (source,) = arrival.sources
        self._entities[entity.name] = source
        arrival.sources[source], arrival.grows = source_of(self._ORIGIN, content).hex(), True
        yield arrival

    def finish(self) -> Iterator[Located]:
        for where, one in self._relations:
            if one.source in self._entities and one.to in self._entities:
                yield where, PendingLink(self._entities[one.source], self._entities[one.to], one.relation)


class _Row(msgspec.Struct):
    """A capture or message of tdai's, or a memory of mcp-memory-service's."""

    content: str
    id: str | int | None = None
    type: str | None = None
    memory_type: str | None = None
    session_key: str | None = None
    agent_id: str | None = None
    capture_id: str | int | None = None
    role: str | None = None
    tags: Any = None
    metadata: Any = None
    created_at: Any = None
    updated_at: Any = None


class Tdai(Reader):
    name = "tdai"

    def __init__(self) -> None:
        self._namespaces: dict[object, str | None] = {}
        self._messages: list[tuple[str, int, _Row, ImportedRecord]] = []

    @staticmethod
    def recognises(value: Json) -> bool:
        return "content" in value and ("session_key" in value or "capture_id" in value)

    def take(self, value: Json) -> Iterator[Item]:
        row = msgspec.convert(value, _Row)
        created, name = when(row.created_at, "created_at"), f"{row.id} {row.content}"
        if row.capture_id is not None:
            role = row.role if row.role in get_args(Role) else "user"
            turn = foreign(
                "tdai",
                name,
                created,
                type="turn",
                content=row.content,
                session_id=str(row.capture_id),
                role=role,
            )
            turn.record.speaker = None if role == row.role else row.role
            self._messages.append(
                (self.where, msgspec.convert(value.get("seq") or 0, int, strict=False), row, turn)
            )
            return
        self._namespaces[row.id] = row.session_key
        owners = {key: value[key] for key in ("team_id", "user_id", "task_id") if value.get(key)}
        yield foreign(
            "tdai",
            name,
            created,
            ns=row.session_key,
            type=row.type or None,
            content=row.content,
            agent_id=row.agent_id,
            tags=labels(row.tags),
            metadata=metadata(row.metadata) | owners,
        )

    def finish(self) -> Iterator[Located]:
        for where, _, row, turn in sorted(self._messages, key=lambda message: message[1]):
            turn.record.ns = self._namespaces.get(row.capture_id) or ""
            yield where, turn


class MemoryService(Reader):
    name = "mcp-memory-service"

    @staticmethod
    def recognises(value: Json) -> bool:
        return "content" in value and ("content_hash" in value or "memory_type" in value)

    def take(self, value: Json) -> Iterator[Item]:
        row = msgspec.convert(value, _Row)
        yield foreign(
            self.name,
            row.content,
            when(row.created_at, "created_at"),
            when(row.updated_at, "updated_at"),
            type=row.memory_type or None,
            content=row.content,
            tags=labels(row.tags),
            metadata=metadata(row.metadata),
        )


class _Managed(msgspec.Struct, rename="pascal"):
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


class MemoryManager(Reader):
    """Its ids are kept, since programs that were written for it hold on to them."""

    name = "McpMemoryManager"

    @staticmethod
    def recognises(value: Json) -> bool:
        return "Id" in value and "Content" in value

    def take(self, value: Json) -> Iterator[Item]:
        row = msgspec.convert(value, _Managed, strict=False)
        if row.importance is not None and not row.importance >= 0:
            raise InvalidInput("Importance must be a number of at least 0.")
        is_scaled = row.importance is not None and row.importance > 1
        arrival = foreign(
            "mcp-memory-manager",
            str(row.id),
            when(row.created_at, "CreatedAt"),
            when(row.updated_at, "UpdatedAt"),
            ns=row.namespace,
            type=row.type or None,
            title=row.title,
            content=row.content,
            agent_id=row.agent_id,
            metadata=metadata(row.metadata) | ({"importance": row.importance} if is_scaled else {}),
            tags=labels(row.tags),
            refs=labels(row.refs),
            importance=1.0 if is_scaled else row.importance,
            pinned=row.pin,
            archived=row.archived,
            expires_at=when(row.expires_at, "ExpiresAt"),
        )
        arrival.record.id, arrival.has_own_id = str(row.id), True
        yield arrival
