"""The folder in which `tailrace serve` keeps its database, its secrets and its backups."""

import fcntl
import os
import secrets
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.services.settings import Settings

_UPGRADE_BACKUPS_KEPT = 3


@contextmanager
def owned(settings: Settings) -> Iterator[None]:
    folder = settings.data_dir
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "serve.lock").open("w")
    except OSError as error:
        message = f"Cannot write to {folder}: {error.strerror}."
        raise _refusal("data_dir_unusable", message, "Choose another --data-dir.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = f"Another Tailrace is using {folder}."
            raise _refusal("data_dir_in_use", message, "Stop it, or choose another --data-dir.") from None
        settings.database_path.touch(mode=0o600)
        shutil.rmtree(settings.broker_dir, ignore_errors=True)
        settings.broker_dir.mkdir(exist_ok=True)
        yield


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def kept_secrets(path: Path) -> list[str]:
    """One on each line. The file is made on first use."""
    if not path.exists() or not path.read_text().strip():
        keep_secrets(path, [new_secret()])
    return [line.strip() for line in path.read_text().splitlines() if line.strip()]


def keep_secrets(path: Path, lines: list[str]) -> None:
    with _replacing(path) as draft:
        draft.write_text("".join(f"{line}\n" for line in lines))


def back_up(settings: Settings, target: Path) -> None:
    """A consistent copy, even while a server writes."""
    try:
        with (
            closing(sqlite3.connect(f"{settings.database_path.resolve().as_uri()}?mode=rw", uri=True)) as database,
            _replacing(target) as draft,
            closing(sqlite3.connect(draft)) as copy,
        ):
            database.backup(copy)
    except (OSError, sqlite3.Error) as error:
        message = f"Cannot copy {settings.database_path} to {target}: {getattr(error, 'strerror', error)}."
        raise _refusal("backup_failed", message, "Check both paths, and the free space.") from None


def backup_path(settings: Settings, prefix: str, suffix: str) -> Path:
    return settings.data_dir / "backups" / f"{prefix}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}{suffix}"


def back_up_before_upgrade(settings: Settings, schema: str) -> Path:
    target = backup_path(settings, "control", f"-schema-{schema}.db")
    folder = target.parent
    back_up(settings, target)
    # A server that fails to upgrade, over and over, must not push the copies of earlier schemas out.
    for earlier in set(folder.glob(f"control-*-schema-{schema}.db")) - {target}:
        earlier.unlink()
    for oldest in sorted(folder.glob("control-*-schema-*.db"))[:-_UPGRADE_BACKUPS_KEPT]:
        oldest.unlink()
    return target


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """The file appears whole or not at all, and only its owner can read it."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    draft.touch(mode=0o600)
    try:
        yield draft
        _flush(draft)
        draft.replace(path)
        _flush(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _refusal(code: str, message: str, fix: str) -> NeedsPersonError:
    return NeedsPersonError(Problem(code=code, message=message, fix=fix))
