"""GoogleSQL: queries and DML translated for DuckDB, DDL applied to the catalogue."""
