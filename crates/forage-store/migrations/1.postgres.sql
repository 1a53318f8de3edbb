-- The tables of 1.sqlite.sql, which explains them. Text is kept as bytes, because PostgreSQL's own cannot hold every
-- character that an id may have.

-- An administrator may have made the schema for a role that is not allowed to, and IF NOT EXISTS needs that right too.
DO $$ BEGIN IF to_regnamespace('forage') IS NULL THEN CREATE SCHEMA forage; END IF; END $$;

CREATE TABLE users (id BIGINT PRIMARY KEY, name BYTEA, is_session BIGINT NOT NULL, UNIQUE (name, is_session));
CREATE TABLE items (id BIGINT PRIMARY KEY, name BYTEA NOT NULL UNIQUE, fields BYTEA);
CREATE TABLE kinds (id BIGINT PRIMARY KEY, name BYTEA NOT NULL UNIQUE);
INSERT INTO kinds VALUES (0, 'click');

CREATE TABLE event_runs (id BIGINT PRIMARY KEY, user_id BIGINT NOT NULL, events BYTEA NOT NULL);
CREATE INDEX event_runs_by_user ON event_runs (user_id);
CREATE TABLE fresh_runs (user_id BIGINT NOT NULL, id BIGINT NOT NULL, events BYTEA NOT NULL, PRIMARY KEY (user_id, id));
CREATE TABLE event_keys (key BYTEA PRIMARY KEY, user_id BIGINT NOT NULL);
CREATE TABLE logins (user_id BIGINT NOT NULL, session_id BIGINT NOT NULL, PRIMARY KEY (user_id, session_id));
CREATE TABLE totals (
    events BIGINT NOT NULL,
    imported_files BIGINT NOT NULL,
    fresh_runs BIGINT NOT NULL,
    erasures BIGINT NOT NULL,
    slates BIGINT NOT NULL,
    replicas BIGINT NOT NULL
);
INSERT INTO totals VALUES (0, 0, 0, 0, 0, 0);

CREATE TABLE friends (
    user_id BIGINT NOT NULL,
    friend_id BIGINT NOT NULL,
    weight FLOAT8,
    PRIMARY KEY (user_id, friend_id)
);

CREATE TABLE slates (
    id BIGINT PRIMARY KEY,
    user_id BIGINT,
    time BIGINT NOT NULL,
    placement BYTEA NOT NULL,
    slots BYTEA NOT NULL,
    token BIGINT,
    after BIGINT,
    arm BYTEA NOT NULL,
    cost FLOAT8 NOT NULL,
    shortlist BYTEA NOT NULL
);
CREATE INDEX slates_by_user ON slates (user_id, id);
CREATE INDEX slates_by_token ON slates (token) WHERE token IS NOT NULL;
CREATE TABLE imported_slates (
    fingerprint BIGINT PRIMARY KEY,
    stored BIGINT NOT NULL,
    file BIGINT NOT NULL,
    in_file BIGINT NOT NULL
);

CREATE TABLE settings (key BYTEA PRIMARY KEY, value BYTEA NOT NULL);
CREATE TABLE changes (id BIGINT PRIMARY KEY, time BIGINT NOT NULL, change BYTEA NOT NULL);

-- A directory keeps these two in the database's header and in files.
CREATE TABLE version AS SELECT 1 AS number;
CREATE TABLE models (number BIGINT, part BIGINT, bytes BYTEA NOT NULL, PRIMARY KEY (number, part));
-- Weights hardly compress, and trying is slow.
ALTER TABLE models ALTER bytes SET STORAGE EXTERNAL;
ALTER TABLE settings ALTER value SET STORAGE EXTERNAL;
