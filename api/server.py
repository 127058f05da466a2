"""`tailrace api`, and `tailrace serve`, which runs a worker and a scheduler beside it."""

import gc
from functools import partial
from types import FrameType

import structlog
import uvicorn

from tailrace.api.app import create_app
from tailrace.api.datastream import operation_steps
from tailrace.services import data_folder
from tailrace.services.access import users
from tailrace.services.control import Control
from tailrace.services.listening import listen
from tailrace.services.loops import Loops
from tailrace.services.settings import Settings
from tailrace.workers import processes

logger = structlog.get_logger()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, loops: Loops) -> None:
        super().__init__(config)
        self._stopping = loops.stopping

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._stopping.set()

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._stopping.is_set()


def serve(settings: Settings) -> None:
    run_api(settings, processes.worker, processes.scheduler, migrating=True)


def run_api(settings: Settings, *parts: processes.Part, migrating: bool = False) -> None:
    """Returns once SIGINT or SIGTERM has come and every task has stored its progress."""
    with (
        listen(settings.host, settings.port, "--port") as listener,
        processes.running(settings, *parts, migrating=migrating) as (loops, control),
    ):
        config = uvicorn.Config(
            create_app(control, loops, _admin_token(settings)),
            log_config=None,
            lifespan="off",
            timeout_graceful_shutdown=5,
            # Past the 5 s of HTTP clients and the 60 s of proxies, or a request could meet a closing connection.
            timeout_keep_alive=75,
            ws="none",
            forwarded_allow_ips=list(map(str, settings.trusted_proxies)),
            server_header=False,
        )
        advance = partial(operation_steps.advance_all, control)
        loops.start("operations", operation_steps.PASS_SECONDS, advance, is_vital=False)
        logger.info(f"Tailrace is at {settings.url}")
        _offer_setup(control)
        # Or the collector would walk all of the program during every few large answers.
        gc.freeze()
        _Server(config, loops).run([listener])


def _admin_token(settings: Settings) -> str | None:
    if settings.admin_token is not None:
        return settings.admin_token.get_secret_value()
    return None if settings.database_url else data_folder.kept_secrets(settings.admin_token_path)[0]


def _offer_setup(control: Control) -> None:
    with control.database.write() as session:
        secret = users.new_setup_secret(session)
    if secret is not None:
        # On standard output, apart from the log. After the #, so that no proxy's log has it either.
        print(f"To set up the first admin, open this within a day: {control.settings.url}/setup#{secret}", flush=True)
