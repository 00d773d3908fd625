SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.claim_leases (
    uuid uuid NOT NULL,
    cell_id bigint NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    inserted_values text[] NOT NULL,
    destroyed_values text[] NOT NULL
);
ALTER TABLE ONLY public.claim_leases ALTER COLUMN inserted_values SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.claim_leases ALTER COLUMN destroyed_values SET STORAGE EXTERNAL;
CREATE TABLE public.claims (
    bucket_type integer NOT NULL,
    bucket_value text NOT NULL COLLATE pg_catalog."C",
    cell_id bigint NOT NULL,
    subject_type integer NOT NULL,
    subject_id bigint NOT NULL,
    source_type integer NOT NULL,
    source_id bytea NOT NULL,
    user_data bytea,
    uuid uuid DEFAULT gen_random_uuid() NOT NULL,
    last_lease uuid,
    last_lease_destroys boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE VIEW public.claim_records AS
 SELECT c.bucket_type,
    c.bucket_value,
    c.cell_id,
    c.subject_type,
    c.subject_id,
    c.source_type,
    c.source_id,
    c.user_data,
    c.uuid,
    l.uuid AS lease_uuid,
        CASE
            WHEN (l.uuid IS NULL) THEN 1
            WHEN c.last_lease_destroys THEN 3
            ELSE 2
        END AS status,
    c.created_at,
    c.updated_at
   FROM (public.claims c
     LEFT JOIN public.claim_leases l ON ((l.uuid = c.last_lease)));
CREATE TABLE public.claim_replacements (
    lease uuid NOT NULL,
    bucket_type integer NOT NULL,
    bucket_value text NOT NULL COLLATE pg_catalog."C",
    subject_type integer NOT NULL,
    subject_id bigint NOT NULL,
    source_type integer NOT NULL,
    source_id bytea NOT NULL,
    user_data bytea
);
CREATE TABLE public.interlock_schemas (
    name text NOT NULL,
    version integer NOT NULL
);
INSERT INTO public.claim_leases (uuid, cell_id, created_at, inserted_values, destroyed_values) VALUES
	('be4737eb-ac13-425b-88cb-69dbfe5e8e77', 1, '2027-01-04 12:50:47.410462+00', '{leased}', '{}');
INSERT INTO public.claim_replacements (lease, bucket_type, bucket_value, subject_type, subject_id, source_type, source_id, user_data) VALUES
	('be4737eb-ac13-425b-88cb-69dbfe5e8e77', 1, 'regrouped', 2, 11, 3, '\x0000000000000003', NULL);
INSERT INTO public.claims (bucket_type, bucket_value, cell_id, subject_type, subject_id, source_type, source_id, user_data, uuid, last_lease, last_lease_destroys, created_at, updated_at) VALUES
	(1, 'taken', 2, 2, 20, 3, '\x0000000000000001', NULL, 'a3b4cdc0-3501-411c-acc7-5bb111d73b0a', 'ed55359e-2a5d-4645-8150-c2c067399da7', false, '2027-01-04 12:50:46.555531+00', '2027-01-04 12:50:46.555531+00'),
	(1, 'toolbox', 1, 2, 10, 3, '\x0000000000000001', NULL, '49aface1-d58b-423b-8204-f8125eb576cc', '09f831d2-da31-4b13-8671-e8d4329cbf17', false, '2027-01-04 12:50:47.02327+00', '2027-01-04 12:50:47.02327+00'),
	(1, 'leased', 1, 2, 10, 3, '\x0000000000000004', NULL, '059dff45-ca50-4f48-8876-4c40b9a98e7d', 'be4737eb-ac13-425b-88cb-69dbfe5e8e77', false, '2027-01-04 12:50:47.410462+00', '2027-01-04 12:50:47.410462+00'),
	(1, 'regrouped', 1, 2, 10, 3, '\x0000000000000003', NULL, 'a0a2d6ba-5272-47dd-8459-a556f647516d', 'be4737eb-ac13-425b-88cb-69dbfe5e8e77', false, '2027-01-04 12:50:47.020167+00', '2027-01-04 12:50:47.410462+00');
INSERT INTO public.interlock_schemas (name, version) VALUES
	('topology', 1);
ALTER TABLE ONLY public.claim_leases
    ADD CONSTRAINT claim_leases_pkey PRIMARY KEY (uuid);
ALTER TABLE ONLY public.claim_replacements
    ADD CONSTRAINT claim_replacements_pkey PRIMARY KEY (lease, bucket_value, bucket_type);
ALTER TABLE ONLY public.claims
    ADD CONSTRAINT claims_pkey PRIMARY KEY (bucket_value, bucket_type);
ALTER TABLE ONLY public.interlock_schemas
    ADD CONSTRAINT interlock_schemas_pkey PRIMARY KEY (name);
CREATE INDEX claims_by_source ON public.claims USING btree (cell_id, source_type, source_id);
