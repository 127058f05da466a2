SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA replica;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE replica._tailrace_buffers (
    buffer text NOT NULL COLLATE pg_catalog."C",
    end_row bigint NOT NULL,
    table_id text NOT NULL COLLATE pg_catalog."C",
    column_names text NOT NULL,
    payload bytea,
    written_at bigint NOT NULL
);
CREATE TABLE replica._tailrace_tables (
    id text NOT NULL COLLATE pg_catalog."C",
    table_name text NOT NULL COLLATE pg_catalog."C",
    other_name text COLLATE pg_catalog."C",
    stream_id text COLLATE pg_catalog."C",
    stream_name text COLLATE pg_catalog."C",
    generation bigint NOT NULL,
    is_created smallint NOT NULL,
    is_marked smallint NOT NULL,
    current_from bigint,
    expires_at bigint
);
CREATE TABLE replica._tailrace_tombstones (
    table_id text NOT NULL COLLATE pg_catalog."C",
    row_key text NOT NULL COLLATE pg_catalog."C",
    sequence text NOT NULL COLLATE pg_catalog."C",
    deleted_at bigint NOT NULL
);
CREATE TABLE replica.customers (
    id integer NOT NULL,
    name character varying(50),
    email character varying(50),
    born date,
    _tailrace_op text,
    _tailrace_source_timestamp timestamp with time zone,
    _tailrace_unconverted json,
    _tailrace_lsn text,
    _tailrace_tx_id bigint,
    _tailrace_sequence text COLLATE pg_catalog."C"
);
COMMENT ON COLUMN replica.customers._tailrace_sequence IS 'Tailrace table 41e1991153e40749 of stream 807ba0ee1f05a417';
CREATE TABLE replica.orders (
    customer integer NOT NULL,
    number integer NOT NULL,
    total numeric(12,2),
    placed timestamp(6) without time zone,
    details json,
    _tailrace_op text,
    _tailrace_source_timestamp timestamp with time zone,
    _tailrace_unconverted json,
    _tailrace_lsn text,
    _tailrace_tx_id bigint,
    _tailrace_sequence text COLLATE pg_catalog."C"
);
COMMENT ON COLUMN replica.orders._tailrace_sequence IS 'Tailrace table 852e65d56127d4e0 of stream 807ba0ee1f05a417';
INSERT INTO replica._tailrace_tables VALUES ('41e1991153e40749', 'customers', NULL, '807ba0ee1f05a417', 'into-sql', 1798748036358, 1, 1, NULL, NULL);
INSERT INTO replica._tailrace_tables VALUES ('852e65d56127d4e0', 'orders', NULL, '807ba0ee1f05a417', 'into-sql', 1798748036382, 1, 1, NULL, NULL);
INSERT INTO replica._tailrace_tombstones VALUES ('852e65d56127d4e0', '1:3:1:1', '000001a2cdbcdd1e/0000000000000000/000000000125dfe8/0000000000000008', 1798748038);
INSERT INTO replica.customers VALUES (2, 'Émile', 'emile@example.com', NULL, 'read', '2026-12-31 20:13:57.082918+00', NULL, NULL, NULL, '000001a2cdbcdd06/0000000000000000/0000000000000000/0000000000000001');
INSERT INTO replica.customers VALUES (3, 'Grace', NULL, '1906-12-09', 'read', '2026-12-31 20:13:57.082918+00', NULL, NULL, NULL, '000001a2cdbcdd06/0000000000000000/0000000000000000/0000000000000001');
INSERT INTO replica.customers VALUES (4, 'Alan', 'alan@example.com', '1912-06-23', 'read', '2026-12-31 20:13:57.082918+00', NULL, NULL, NULL, '000001a2cdbcdd06/0000000000000000/0000000000000000/0000000000000001');
INSERT INTO replica.customers VALUES (5, 'Edsger', 'edsger@example.com', '1930-05-11', 'insert', '2026-12-31 20:13:57.658295+00', NULL, '0/125DFE8', 781, '000001a2cdbcdd06/0000000000000000/000000000125dfe8/0000000000000000');
INSERT INTO replica.customers VALUES (1, 'Ada King', 'ada@example.com', '1815-12-10', 'update', '2026-12-31 20:13:57.658295+00', NULL, '0/125DFE8', 781, '000001a2cdbcdd06/0000000000000000/000000000125dfe8/0000000000000002');
INSERT INTO replica.orders VALUES (2, 1, 99.99, '2025-02-01 00:00:00', '[1, "two"]', 'read', '2026-12-31 20:13:57.087273+00', NULL, NULL, NULL, '000001a2cdbcdd1e/0000000000000000/0000000000000000/0000000000000001');
INSERT INTO replica.orders VALUES (1, 1, 11.50, '2025-01-31 12:00:00.25', '{"gift": true}', 'update', '2026-12-31 20:13:57.658295+00', NULL, '0/125DFE8', 781, '000001a2cdbcdd1e/0000000000000000/000000000125dfe8/0000000000000004');
INSERT INTO replica.orders VALUES (1, 2, 1.00, NULL, NULL, 'update', '2026-12-31 20:13:57.658295+00', NULL, '0/125DFE8', 781, '000001a2cdbcdd1e/0000000000000000/000000000125dfe8/0000000000000006');
ALTER TABLE ONLY replica._tailrace_buffers
    ADD CONSTRAINT _tailrace_buffers_pkey PRIMARY KEY (buffer, end_row);
ALTER TABLE ONLY replica._tailrace_tables
    ADD CONSTRAINT _tailrace_tables_pkey PRIMARY KEY (id);
ALTER TABLE ONLY replica._tailrace_tombstones
    ADD CONSTRAINT _tailrace_tombstones_pkey PRIMARY KEY (table_id, row_key);
ALTER TABLE ONLY replica.customers
    ADD CONSTRAINT customers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY replica.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (customer, number);
CREATE INDEX _tailrace_buffers_table_id_idx ON replica._tailrace_buffers USING btree (table_id);
CREATE INDEX _tailrace_tables_table_name_idx ON replica._tailrace_tables USING btree (table_name);
CREATE INDEX _tailrace_tombstones_deleted_at_idx ON replica._tailrace_tombstones USING btree (deleted_at);
