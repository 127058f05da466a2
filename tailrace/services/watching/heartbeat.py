"""A dead Tailrace sends no alert, so an outside monitor is told regularly that this one works."""

import httpx
import structlog

from tailrace.models import workers
from tailrace.services.control import Control
from tailrace.services.loops import Loops

logger = structlog.get_logger()

_TIMEOUT_SECONDS = 10


def ping_if_healthy(control: Control, loops: Loops) -> None:
    with control.database.read() as session:
        has_worker = bool(workers.ready(session))
    if not has_worker or loops.troubles() or control.settings.heartbeat_url is None:
        return
    try:
        httpx.get(control.settings.heartbeat_url.get_secret_value(), timeout=_TIMEOUT_SECONDS).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        # The URL is a secret, and the error's text has it.
        logger.warning("the heartbeat could not be sent", cause=type(error).__name__)
