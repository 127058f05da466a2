import logging
import sys

import structlog
from structlog.typing import Processor


def configure_logging(log_format: str) -> None:
    """One line for each event, on standard error. Libraries speak only of trouble."""
    is_json = log_format == "json"
    stamp = {"fmt": "iso", "utc": True} if is_json else {"fmt": "%Y-%m-%d %H:%M:%S", "utc": False}
    facts: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(**stamp),  # type: ignore[arg-type]
    ]
    # Both print plain tracebacks: richer ones show local variables, and those hold secrets.
    rendering: list[Processor] = (
        [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
        if is_json
        else [structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)]
    )
    structlog.configure(
        processors=[*facts, *rendering],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*facts, structlog.stdlib.add_logger_name],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *rendering],
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    # Its messages can quote a channel's URL.
    logging.getLogger("apprise").disabled = True
