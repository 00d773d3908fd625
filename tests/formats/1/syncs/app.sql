SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.interlock_clickhouse_batches (
    id bigint NOT NULL,
    token uuid DEFAULT gen_random_uuid() NOT NULL,
    sync text NOT NULL,
    target_database text NOT NULL,
    target_table text NOT NULL,
    columns text NOT NULL,
    rows text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE ONLY public.interlock_clickhouse_batches ALTER COLUMN rows SET STORAGE EXTERNAL;
ALTER TABLE public.interlock_clickhouse_batches ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.interlock_clickhouse_batches_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.interlock_clickhouse_rejects (
    id bigint NOT NULL,
    sync text NOT NULL,
    columns text NOT NULL,
    line text NOT NULL,
    error text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.interlock_clickhouse_rejects ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.interlock_clickhouse_rejects_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.interlock_schemas (
    name text NOT NULL,
    version integer NOT NULL
);
CREATE TABLE public.sent_events (
    id integer,
    note text
);
CREATE TABLE public.unsent_events (
    id integer,
    note text
);
INSERT INTO public.interlock_clickhouse_batches (id, token, sync, target_database, target_table, columns, rows, created_at) OVERRIDING SYSTEM VALUE VALUES
	(4, '2b9eb410-1c0c-49c8-9301-e839e4c04f4d', 'unsent', 'analytics', 'unsent', '`id`, `note`', '2	open\tbatch
', '2027-01-04 12:50:47.296061+00'),
	(6, '95759799-7eba-4f63-8735-829227194b96', 'sent', 'analytics', 'sent', '`id`, `note`', '1	open
', '2027-01-04 12:50:47.464619+00');
INSERT INTO public.interlock_clickhouse_rejects (id, sync, columns, line, error, created_at) OVERRIDING SYSTEM VALUE VALUES
	(1, 'unsent', '`id`, `note`', '300	rejected', 'id: "300" does not fit UInt8', '2027-01-04 12:50:46.779732+00');
INSERT INTO public.interlock_schemas (name, version) VALUES
	('clickhouse', 1);
INSERT INTO public.unsent_events (id, note) VALUES
	(3, 'waiting');
SELECT pg_catalog.setval('public.interlock_clickhouse_batches_id_seq', 6, true);
SELECT pg_catalog.setval('public.interlock_clickhouse_rejects_id_seq', 1, true);
ALTER TABLE ONLY public.interlock_clickhouse_batches
    ADD CONSTRAINT interlock_clickhouse_batches_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.interlock_clickhouse_rejects
    ADD CONSTRAINT interlock_clickhouse_rejects_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.interlock_schemas
    ADD CONSTRAINT interlock_schemas_pkey PRIMARY KEY (name);
