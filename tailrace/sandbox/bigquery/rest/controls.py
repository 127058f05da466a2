"""Routes that BigQuery does not have: health, faults, counters, the clock and the expiry of streams and results."""

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from tailrace.sandbox.bigquery.definitions import Resource
from tailrace.sandbox.bigquery.faults import Faults
from tailrace.sandbox.bigquery.rest.jobs import Jobs
from tailrace.sandbox.bigquery.rest.paging import ResultCache
from tailrace.sandbox.bigquery.warehouse import Warehouse
from tailrace.sandbox.bigquery.write.created import expire_streams


class ClockChange(BaseModel):
    model_config = ConfigDict(extra="forbid")

    advance_seconds: float = Field(ge=0, allow_inf_nan=False)


class StreamExpiry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    dataset: str


class ResultExpiry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    dataset: str | None = None


def control_routes(warehouse: Warehouse, jobs: Jobs, results: ResultCache) -> APIRouter:
    router = APIRouter()

    @router.get("/healthz")
    async def health() -> Resource:
        return {"status": "ok"}

    @router.get("/sandbox/faults")
    async def get_faults() -> Resource:
        return warehouse.faults.current.model_dump(exclude_unset=True)

    @router.put("/sandbox/faults")
    async def put_faults(faults: Faults) -> Resource:
        warehouse.faults.replace(faults)
        return faults.model_dump(exclude_unset=True)

    @router.get("/sandbox/stats")
    async def get_stats() -> Resource:
        return warehouse.stats.resource()

    @router.get("/sandbox/queries")
    async def get_queries() -> Resource:
        return {"items": list(jobs.recent_queries)}

    @router.post("/sandbox/clock")
    def advance_clock(change: ClockChange) -> Resource:
        warehouse.clock.advance(change.advance_seconds)
        return {"offset_seconds": warehouse.clock.offset_seconds}

    @router.post("/sandbox/expire-streams")
    def expire(expiry: StreamExpiry) -> Resource:
        with warehouse.lock:
            tables = warehouse.tables_in_any_project(expiry.dataset)
            return {"expired": sum(expire_streams(warehouse, table) for table in tables)}

    @router.post("/sandbox/expire-results")
    def expire_results(expiry: ResultExpiry | None = None) -> Resource:
        return {"expired": results.expire(expiry.dataset if expiry else None)}

    return router
