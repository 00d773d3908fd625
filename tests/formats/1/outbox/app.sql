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
INSERT INTO public.interlock_outbox (id, class, args, queue, run_at, options, jid, correlation_id, created_at) OVERRIDING SYSTEM VALUE VALUES
	(2, 'Plain', '["waiting", {"b": 2, "a": 1}]', 'default', NULL, '{"retry": 3}', '9e6c2347b16d68c545b39819', NULL, '2027-01-04 12:49:07.338474+00'),
	(3, 'Plain', '["due"]', 'default', '2027-01-04 12:54:07.338474+00', '{}', '9df8483bc3d335fe0a3118ea', NULL, '2027-01-04 12:49:07.338474+00'),
	(4, 'Plain', '["tomorrow"]', 'default', '2027-01-05 12:49:07.338474+00', '{}', '1df69ccc994a84cdc6a994d9', NULL, '2027-01-04 12:49:07.338474+00'),
	(5, 'Plain', '["unique"]', 'unserved', NULL, '{"dedup_strategy": "until_executed"}', '095bdcf96782f5ec59b08778', NULL, '2027-01-04 12:49:07.338474+00'),
	(6, 'Plain', '["unique"]', 'unserved', NULL, '{"dedup_strategy": "until_executed"}', '9865b6f99fb2b85a7a6f1d4d', NULL, '2027-01-04 12:49:07.338474+00');
INSERT INTO public.interlock_outbox_parked (id, class, args, queue, run_at, options, jid, correlation_id, created_at, bytes, error) VALUES
	(1, 'Plain', '["parked"]', 'default', NULL, '{"dedup_strategy": "odd"}', '94ea620450064263a79739c1', NULL, '2027-01-04 12:49:07.098714+00', 35, 'its option "dedup_strategy" cannot be "\"odd\""');
INSERT INTO public.interlock_schemas (name, version) VALUES
	('outbox', 1);
SELECT pg_catalog.setval('public.interlock_outbox_id_seq', 6, true);
ALTER TABLE ONLY public.interlock_outbox_parked
    ADD CONSTRAINT interlock_outbox_parked_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.interlock_outbox
    ADD CONSTRAINT interlock_outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.interlock_schemas
    ADD CONSTRAINT interlock_schemas_pkey PRIMARY KEY (name);
CREATE TRIGGER notify_relays AFTER INSERT ON public.interlock_outbox FOR EACH STATEMENT EXECUTE FUNCTION public.interlock_outbox_notify();
