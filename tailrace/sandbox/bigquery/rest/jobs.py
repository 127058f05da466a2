"""The jobs resource. Only queries are jobs here, and each is done by the time its request is answered."""

import re
import threading
import time
import uuid
from collections import OrderedDict, deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from tailrace.sandbox.bigquery.definitions import Resource, canonical_location
from tailrace.sandbox.bigquery.errors import (
    AccessDenied,
    ApiError,
    Duplicate,
    Invalid,
    NotFound,
    Unimplemented,
    refuse_unknown,
)
from tailrace.sandbox.bigquery.names import DatasetId, check_labels
from tailrace.sandbox.bigquery.rest.paging import ResultCache
from tailrace.sandbox.bigquery.schema import schema_resource
from tailrace.sandbox.bigquery.sql.engine import JOB_PERMISSION, Engine, Query
from tailrace.sandbox.bigquery.sql.syntax import Scope

_MAX_KEPT_JOBS = 10_000
_MAX_LISTED_QUERIES = 1000
_JOB_OPTIONS = {"dryRun", "labels", "jobTimeoutMs"}
_QUERY_OPTIONS = {
    *("query", "useLegacySql", "defaultDataset", "queryParameters", "parameterMode"),
    *("useQueryCache", "priority", "maximumBytesBilled"),
}
_REQUEST_OPTIONS = {"kind", "location", "maxResults", "timeoutMs", "requestId", "formatOptions", "jobCreationMode"}


@dataclass(frozen=True)
class Job:
    resource: Resource
    summary: Resource  # what a page of its results says besides the rows
    result_key: str | None
    error: ApiError | None

    def is_found_in(self, location: str | None) -> bool:
        """Only a job in a multi-region is found without its location."""
        own = canonical_location(self.resource["jobReference"]["location"])
        return own == canonical_location(location) if location else own in ("US", "EU")


class Jobs:
    def __init__(self, engine: Engine, results: ResultCache) -> None:
        self._engine = engine
        self._results = results
        self._lock = threading.Lock()
        self._jobs: OrderedDict[tuple[str, str], Job] = OrderedDict()
        self.recent_queries: deque[Resource] = deque(maxlen=_MAX_LISTED_QUERIES)

    def get(self, project: str, job_id: str) -> Job:
        if job := self._jobs.get((project, job_id)):
            with suppress(KeyError):  # `run` may have just dropped it
                self._jobs.move_to_end((project, job_id))
            return job
        raise NotFound(f"Job {project}:{job_id}")

    def run(self, project: str, reference: Resource, configuration: Resource) -> Job:
        job_id = reference.get("jobId") or f"job_{uuid.uuid4().hex}"
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,1024}", job_id):
            raise Invalid(f'Invalid job ID "{job_id}". Use at most 1024 letters, digits, dashes and underscores.')
        query = _query(project, reference.get("location"), configuration)
        with self._lock:
            if (project, job_id) in self._jobs:
                raise Duplicate(f"Job {project}:{job_id}")
            reference = {"projectId": project, "jobId": job_id, "location": query.location or "US"}
            job = self._jobs[project, job_id] = self._execute(query, reference, configuration)
            labels, cap = configuration.get("labels") or {}, query.most_bytes_billed
            self.recent_queries.append({"query": query.sql, "labels": labels, "maximum_bytes_billed": cap})
            if len(self._jobs) > _MAX_KEPT_JOBS:
                self._jobs.popitem(last=False)
        return job

    def results_page(self, job: Job, kind: str, options: Mapping[str, Any]) -> Response:
        if job.error:
            raise job.error
        envelope = {"kind": kind, "jobReference": job.resource["jobReference"], "jobComplete": True, **job.summary}
        return self._results.page(job.result_key, options, envelope) if job.result_key else JSONResponse(envelope)

    def _execute(self, query: Query, reference: Resource, configuration: Resource) -> Job:
        started = _now_milliseconds()
        status: Resource = {"state": "DONE"}
        summary: Resource = {}
        result_key = failure = None
        try:
            outcome = self._engine.run(query)
        except ApiError as error:
            if isinstance(error, AccessDenied) and error.permission == JOB_PERMISSION:
                raise  # no job is created
            failure = error
            status |= {"errorResult": error.detail(), "errors": [error.detail()]}
        else:
            summary["statementType"] = outcome.statement_type
            if outcome.rows is not None:
                result_key = self._results.keep(outcome.rows, {table.dataset for table in outcome.read})
                reference = {**reference, "location": outcome.location or reference["location"]}
                summary["schema"] = schema_resource(outcome.rows.schema)
            if outcome.affected_rows is not None:
                summary["numDmlAffectedRows"] = str(outcome.affected_rows)
        times = {"creationTime": started, "startTime": started, "endTime": _now_milliseconds()}
        resource = {
            "kind": "bigquery#job",
            "id": "{projectId}:{location}.{jobId}".format_map(reference),
            "jobReference": reference,
            "configuration": {**configuration, "jobType": "QUERY"},
            "status": status,
            "statistics": {**times, "query": summary},
        }
        return Job(resource, summary, result_key, failure)


def job_routes(jobs: Jobs) -> APIRouter:
    router = APIRouter(prefix="/projects/{project}")

    @router.post("/jobs")
    def insert(project: str, body: Resource) -> Resource:
        job = jobs.run(project, body.get("jobReference") or {}, body["configuration"])
        if job.error and body["configuration"].get("dryRun"):
            raise job.error
        return job.resource

    @router.get("/jobs/{job_id}")
    def get(project: str, job_id: str) -> Resource:
        return jobs.get(project, job_id).resource

    @router.post("/queries")
    def query(project: str, body: Resource) -> Response:
        configuration = {key: value for key, value in body.items() if key in _JOB_OPTIONS}
        configuration["query"] = {k: v for k, v in body.items() if k not in _JOB_OPTIONS | _REQUEST_OPTIONS}
        job = jobs.run(project, {"location": body.get("location")}, configuration)
        formats = {f"formatOptions.{key}": value for key, value in (body.get("formatOptions") or {}).items()}
        return jobs.results_page(job, "bigquery#queryResponse", {"maxResults": body.get("maxResults"), **formats})

    @router.get("/queries/{job_id}")
    def get_query_results(project: str, job_id: str, request: Request) -> Response:
        job = jobs.get(project, job_id)
        if job.result_key and not job.is_found_in(request.query_params.get("location")):
            raise NotFound(f"Job {project}:{job_id}")
        return jobs.results_page(job, "bigquery#getQueryResultsResponse", request.query_params)

    return router


def _query(project: str, location: str | None, configuration: Resource) -> Query:
    refuse_unknown(configuration, {"query", "jobType", *_JOB_OPTIONS}, "a job")
    options = configuration["query"]
    refuse_unknown(options, _QUERY_OPTIONS, "a query")
    check_labels(configuration.get("labels") or {})
    if options.get("useLegacySql", True):
        raise Unimplemented("legacy SQL; set useLegacySql to false")
    default = options.get("defaultDataset")
    default_dataset = DatasetId(default.get("projectId") or project, default["datasetId"]) if default else None
    return Query(
        sql=options["query"],
        scope=Scope(project, default_dataset),
        parameters=options.get("queryParameters") or (),
        location=location,
        dry_run=bool(configuration.get("dryRun")),
        most_bytes_billed=int(options.get("maximumBytesBilled") or 0) or None,
    )


def _now_milliseconds() -> str:
    return str(time.time_ns() // 1_000_000)
