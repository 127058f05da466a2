"""Assembles the REST API, and gives every failure BigQuery's form."""

import logging

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from tailrace.sandbox.bigquery.errors import ApiError, Invalid, Unimplemented
from tailrace.sandbox.bigquery.rest.access import access_routes
from tailrace.sandbox.bigquery.rest.controls import control_routes
from tailrace.sandbox.bigquery.rest.datasets import dataset_routes
from tailrace.sandbox.bigquery.rest.jobs import Jobs, job_routes
from tailrace.sandbox.bigquery.rest.paging import ResultCache
from tailrace.sandbox.bigquery.rest.tables import table_routes
from tailrace.sandbox.bigquery.sql.engine import Engine
from tailrace.sandbox.bigquery.warehouse import Warehouse

_logger = logging.getLogger(__name__)

# Resources are read as plain JSON, so these are what a missing or mistyped property raises.
_MALFORMED_BODY = (KeyError, TypeError, AttributeError, ValueError)


def create_app(warehouse: Warehouse) -> FastAPI:
    app = FastAPI(title="Local BigQuery", openapi_url=None, redirect_slashes=False)
    engine, results = Engine(warehouse), ResultCache()
    jobs = Jobs(engine, results)
    app.include_router(control_routes(warehouse, jobs, results))
    for router in (
        dataset_routes(warehouse),
        table_routes(warehouse, engine, results),
        access_routes(warehouse),
        job_routes(jobs),
    ):
        app.include_router(router, prefix="/bigquery/v2")
    for kind in (ApiError, HTTPException, RequestValidationError, *_MALFORMED_BODY):
        app.add_exception_handler(kind, _error_response)
    return app


async def _error_response(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        error = Unimplemented(f"{request.method} {request.url.path}")
    elif isinstance(error, RequestValidationError):
        error = Invalid("; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors()))
    elif not isinstance(error, ApiError):
        _logger.warning("Could not read %s %s", request.method, request.url.path, exc_info=error)
        error = Invalid(f"A property of the request is missing or has the wrong type: {error}")
    return JSONResponse(error.body(), error.http_status)
