SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE FUNCTION public.interlock_enqueue(class text, args json DEFAULT '[]'::json, queue text DEFAULT 'default'::text, run_at timestamp with time zone DEFAULT NULL::timestamp with time zone, options json DEFAULT '{}'::json) RETURNS text
    LANGUAGE sql
    SET search_path TO '$user', 'public'
    AS $_$
  INSERT INTO interlock_outbox (class, args, queue, run_at, options)
  VALUES ($1, $2, $3, $4, $5) RETURNING jid
$_$;
CREATE FUNCTION public.interlock_outbox_notify() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
  NOTIFY interlock_outbox;
  RETURN NULL;
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.interlock_claim_conflicts (
    bucket_type integer NOT NULL,
    bucket_value text NOT NULL,
    reason text NOT NULL,
    first_seen timestamp with time zone DEFAULT now() NOT NULL,
    last_seen timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.interlock_claim_cursor (
    only_row boolean DEFAULT true NOT NULL,
    model text NOT NULL,
    attribute text NOT NULL,
    source_id bytea NOT NULL,
    CONSTRAINT interlock_claim_cursor_only_row_check CHECK (only_row)
);
CREATE TABLE public.interlock_claim_leases (
    uuid uuid NOT NULL,
    committed boolean NOT NULL,
    written_by xid8 DEFAULT pg_current_xact_id() NOT NULL,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
);
CREATE TABLE public.interlock_outbox (
    id bigint NOT NULL,
    class text NOT NULL,
    args json DEFAULT '[]'::json NOT NULL,
    queue text DEFAULT 'default'::text NOT NULL,
    run_at timestamp with time zone,
    options json DEFAULT '{}'::json NOT NULL,
    jid text DEFAULT "left"(md5((gen_random_uuid())::text), 24) NOT NULL,
    correlation_id text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    bytes integer GENERATED ALWAYS AS ((octet_length((args)::text) + octet_length((options)::text))) STORED,
    CONSTRAINT args_is_an_array CHECK ((json_typeof(args) = 'array'::text)),
    CONSTRAINT class_has_1_to_255_bytes CHECK (((octet_length(class) >= 1) AND (octet_length(class) <= 255))),
    CONSTRAINT jid_is_not_empty CHECK ((jid <> ''::text)),
    CONSTRAINT job_is_under_16_mib CHECK ((bytes < 16700000)),
    CONSTRAINT options_is_an_object CHECK ((json_typeof(options) = 'object'::text)),
    CONSTRAINT queue_has_1_to_255_bytes CHECK (((octet_length(queue) >= 1) AND (octet_length(queue) <= 255))),
    CONSTRAINT run_at_is_finite CHECK (isfinite(run_at))
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='10000', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
ALTER TABLE public.interlock_outbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.interlock_outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.interlock_outbox_parked (
    id bigint NOT NULL,
    class text NOT NULL,
    args json NOT NULL,
    queue text NOT NULL,
    run_at timestamp with time zone,
    options json NOT NULL,
    jid text NOT NULL,
    correlation_id text,
    created_at timestamp with time zone NOT NULL,
    bytes integer,
    error text NOT NULL
);
CREATE TABLE public.interlock_schemas (
    name text NOT NULL,
    version integer NOT NULL
);
CREATE TABLE public.routes (
    id bigint NOT NULL,
    owner bigint,
    path text
);
INSERT INTO public.interlock_claim_conflicts (bucket_type, bucket_value, reason, first_seen, last_seen) VALUES
	(1, 'taken', '"taken" in bucket routes is taken by cell 2', '2027-01-04 12:50:47.018266+00', '2027-01-04 12:50:47.018266+00');
INSERT INTO public.interlock_claim_cursor (only_row, model, attribute, source_id) VALUES
	(true, 'Route', 'path', '\x7fffffffffffffff');
INSERT INTO public.interlock_claim_leases (uuid, committed, written_by, created_at) VALUES
	('be4737eb-ac13-425b-88cb-69dbfe5e8e77', true, '758', '2027-01-04 12:50:47.422652+00');
INSERT INTO public.interlock_outbox (id, class, args, queue, run_at, options, jid, correlation_id, created_at) OVERRIDING SYSTEM VALUE VALUES
	(2, 'Cells::BulkClaimsWorker', '["Route", "path", {"create_record_ids": [5]}]', 'cells', NULL, '{}', '0010129c02e84aef6e1bda94', NULL, '2027-01-04 12:50:47.672049+00');
INSERT INTO public.interlock_schemas (name, version) VALUES
	('outbox', 1),
	('claims', 1);
INSERT INTO public.routes (id, owner, path) VALUES
	(1, 10, 'Toolbox'),
	(2, 10, 'taken'),
	(4, 10, 'leased'),
	(3, 11, 'regrouped'),
	(5, 10, 'unrelayed');
SELECT pg_catalog.setval('public.interlock_outbox_id_seq', 2, true);
ALTER TABLE ONLY public.interlock_claim_cursor
    ADD CONSTRAINT interlock_claim_cursor_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.interlock_claim_leases
    ADD CONSTRAINT interlock_claim_leases_pkey PRIMARY KEY (uuid);
ALTER TABLE ONLY public.interlock_outbox_parked
    ADD CONSTRAINT interlock_outbox_parked_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.interlock_outbox
    ADD CONSTRAINT interlock_outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.interlock_schemas
    ADD CONSTRAINT interlock_schemas_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.routes
    ADD CONSTRAINT routes_pkey PRIMARY KEY (id);
CREATE INDEX interlock_claim_conflicts_bucket_value_idx ON public.interlock_claim_conflicts USING hash (bucket_value);
CREATE TRIGGER notify_relays AFTER INSERT ON public.interlock_outbox FOR EACH STATEMENT EXECUTE FUNCTION public.interlock_outbox_notify();
