"""Kombu's filesystem transport, made safe for a reader and a writer in different processes."""

import os
import time
import uuid
from pathlib import Path
from typing import Any

from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps

_LONGEST_POLL_SECONDS = 0.1


class Channel(filesystem.Channel):  # type: ignore[misc]
    # Bindings then stay in memory, and no process reads another's half-written exchange file.
    supports_fanout = False
    get_table = virtual.Channel.get_table
    _delete = virtual.Channel._delete

    def _put(self, queue: str, payload: Any, **_: Any) -> None:
        draft = Path(self.data_folder_out, f"{time.time_ns()}_{uuid.uuid4().hex}")
        draft.write_text(dumps(payload))
        os.rename(draft, f"{draft}.{queue}.msg")


class Transport(filesystem.Transport):  # type: ignore[misc]
    Channel = Channel

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:
        # The worker notices a request to shut down only between these calls.
        super().drain_events(connection, timeout=_LONGEST_POLL_SECONDS)
