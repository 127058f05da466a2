import logging
import sys

import structlog


def configure_logging() -> None:
    """One line for each event, on standard error. Libraries speak only of trouble."""
    logging.basicConfig(level=logging.WARNING, stream=sys.stderr, format="%(asctime)s [%(name)s] %(message)s")
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="%Y-%m-%d %H:%M:%S", utc=False),
            # The default formatter prints local variables, and those hold secrets.
            structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
