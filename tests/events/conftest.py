"""These tests send transcripts through hooks too."""

from tests.hosts.conftest import project, send

__all__ = ["project", "send"]
