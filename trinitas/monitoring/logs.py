"""Set how much a server logs, and whether it logs JSON."""

import json
import logging
import traceback

from trinitas import times
from trinitas.settings import Settings

_OUR_PACKAGES = ("trinitas", "transports", "protocol")


def configure(settings: Settings) -> None:
    """Apply the log settings. Libraries stay at warnings, since their other lines may quote requests."""
    if settings.log_level == "info":
        for name in _OUR_PACKAGES:
            logging.getLogger(name).setLevel(logging.INFO)
    if settings.log_format == "json":
        logging.captureWarnings(True)
        for handler in logging.getLogger().handlers:
            handler.setFormatter(_JsonFormatter())


def json_line(level: str, logger: str, message: str, **fields: object) -> str:
    """One line of a JSON log."""
    entry = {"time": times.iso(times.now()), "level": level, "logger": logger, "message": message}
    return json.dumps(entry | fields)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info and record.exc_info[0]:
            kind, _, trace = record.exc_info
            fields |= {"exception": kind.__name__, "traceback": "".join(traceback.format_tb(trace))}
        return json_line(record.levelname.lower(), record.name, record.getMessage(), **fields)
