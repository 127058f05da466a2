"""Objects, as Google's."""

from tailrace.api.datastream.problems import error_of
from tailrace.api.datastream.translation.connectors import SOURCES
from tailrace.api.datastream.translation.identifiers import identifier_of
from tailrace.api.datastream.translation.messages import present
from tailrace.api.datastream.translation.names import ResourceName
from tailrace.api.datastream.translation.rules import rules_of
from tailrace.api.datastream.translation.scalars import timestamp_of
from tailrace.core.errors import Problem
from tailrace.core.schema import Json
from tailrace.models import dead_letters
from tailrace.models.tables import BackfillState, Stream, StreamObject, VerificationState
from tailrace.services.troubles import differs


def view_of(stream_name: ResourceName, stream: Stream, item: StreamObject) -> Json:
    name, created_at = f"{stream_name}/objects/{item.id}", item.created_at or stream.created_at
    return present(
        {
            "name": name,
            "createTime": timestamp_of(created_at),
            "updateTime": timestamp_of(max(created_at, item.backfill_started_at or 0, item.backfill_completed_at or 0)),
            "displayName": item.name,
            "sourceObject": identifier_of(item.name, SOURCES[stream.source.type]),
            "errors": [error_of(problem, name) for problem in _problems(item)],
            "backfillJob": _job_of(item, name),
            "customizationRules": rules_of(stream.settings["tables"].get(item.name, {})),
        }
    )


def _problems(item: StreamObject) -> list[Problem]:
    """What stops it, and each way in which its copy is known to differ."""
    stored = (item.error, item.sweep_error, *(item.notices or ()))
    found = [Problem.model_validate(problem) for problem in stored if problem]
    if item.dead_letters:
        found.append(dead_letters.incomplete(item.name, item.dead_letters))
    return found + [differs(item.name)] * (item.verification_state is VerificationState.DIFFERENT)


def _job_of(item: StreamObject, name: str) -> Json:
    was_wanted = item.backfill_state not in (BackfillState.NOT_STARTED, BackfillState.UNSUPPORTED)
    return present(
        {
            "state": item.backfill_state.upper(),
            "trigger": was_wanted and ("MANUAL" if item.backfill_is_manual else "AUTOMATIC"),
            "lastStartTime": item.backfill_started_at and timestamp_of(item.backfill_started_at),
            "lastEndTime": item.backfill_completed_at and timestamp_of(item.backfill_completed_at),
            "errors": item.backfill_error and [error_of(Problem.model_validate(item.backfill_error), name)],
            "eventFilter": item.backfill_where and {"sqlWhereClause": item.backfill_where},
        }
    )
