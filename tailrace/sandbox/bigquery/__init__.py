"""A local BigQuery: the REST API and the Storage Write API, on DuckDB."""
