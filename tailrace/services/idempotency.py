"""A create that is sent again with the same key gets its first answer, and creates nothing more."""

import hashlib
import json
from collections.abc import Callable

from sqlalchemy import delete
from sqlalchemy.orm import Session

from tailrace.core.refusals import InvalidError
from tailrace.core.schema import Json
from tailrace.models.database import now
from tailrace.models.tables import RememberedRequest
from tailrace.services.access import audit
from tailrace.services.vault import Vault

_REMEMBERED_SECONDS = 86_400


def once(
    session: Session, vault: Vault, key: str, request: object, create: Callable[[], Json], *, key_name: str
) -> Json:
    session.execute(delete(RememberedRequest).where(RememberedRequest.created_at < now(session) - _REMEMBERED_SECONDS))
    digest = {"sha256": hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()}
    if (earlier := session.get(RememberedRequest, key)) is None:
        answer = create()
        session.add(
            RememberedRequest(key=key, encrypted_digest=vault.seal(digest), answer=answer, created_at=now(session))
        )
        return answer
    if vault.open(earlier.encrypted_digest) != digest:
        message = f"This {key_name} has been used for another request."
        raise InvalidError("idempotency_key_reused", message, "Use a new key for each new request.")
    audit.note(session, "It repeats an earlier request, so nothing changed.")
    return earlier.answer
