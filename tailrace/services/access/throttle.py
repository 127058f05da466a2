"""Limits guessing at passwords. It counts in the database, so more API processes allow no more guesses."""

import math
from contextlib import suppress
from ipaddress import IPv6Address, IPv6Network

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from tailrace.core.refusals import ThrottledError
from tailrace.models.database import now
from tailrace.models.tables import LoginAttempt
from tailrace.services.access.actors import digest_of

_WINDOW_SECONDS = 900
# The first is low, so that a stranger elsewhere cannot lock a user out with a few guesses.
_MOST_FOR_NAME_FROM_ADDRESS, _MOST_FROM_ADDRESS, _MOST_FOR_NAME = 5, 50, 100


def require_allowed(session: Session, name: str, address: str) -> None:
    of_name, of_address = LoginAttempt.name_digest == digest_of(name), LoginAttempt.address == _origin(address)
    recent = select(LoginAttempt.at).where(LoginAttempt.at > now(session) - _WINDOW_SECONDS)
    for chosen, most in (
        (of_name & of_address, _MOST_FOR_NAME_FROM_ADDRESS),
        (of_address, _MOST_FROM_ADDRESS),
        (of_name, _MOST_FOR_NAME),
    ):
        if oldest := session.scalar(recent.where(chosen).order_by(LoginAttempt.at.desc()).offset(most - 1).limit(1)):
            seconds = math.ceil(oldest + _WINDOW_SECONDS - now(session))
            raise ThrottledError("too_many_attempts", "There have been too many wrong passwords.", seconds)


def count(session: Session, name: str, address: str) -> None:
    """Before the password is checked, so that guesses made side by side all count."""
    require_allowed(session, name, address)
    session.execute(delete(LoginAttempt).where(LoginAttempt.at < now(session) - _WINDOW_SECONDS))
    session.add(LoginAttempt(name_digest=digest_of(name), address=_origin(address), at=now(session)))


def forgive(session: Session, name: str, address: str | None = None) -> None:
    attempts = delete(LoginAttempt).where(LoginAttempt.name_digest == digest_of(name))
    session.execute(attempts if address is None else attempts.where(LoginAttempt.address == _origin(address)))


def _origin(address: str) -> str:
    """One subscriber has a whole /64."""
    with suppress(ValueError):
        parsed = IPv6Address(address)
        return str(parsed.ipv4_mapped or IPv6Network((int(parsed), 64), strict=False))
    return address
