-- Once a table is in a publication, PostgreSQL refuses to update it unless it has a key.
ALTER TABLE totals ADD COLUMN id BIGINT NOT NULL DEFAULT 1 PRIMARY KEY;
ALTER TABLE version ADD PRIMARY KEY (number);

-- These are explained in 2.sqlite.sql.
CREATE TABLE tombstones (digest BIGINT PRIMARY KEY, time BIGINT);
ALTER TABLE logins ADD COLUMN digest BIGINT;
ALTER TABLE event_keys ADD COLUMN event BIGINT;
CREATE TABLE user_attributes (user_id BIGINT PRIMARY KEY, fields BYTEA NOT NULL);

-- Which replica leads, and until when.
CREATE TABLE lease (id BIGINT PRIMARY KEY, holder BIGINT NOT NULL, expires TIMESTAMPTZ NOT NULL);
INSERT INTO lease VALUES (1, 0, '-infinity');

-- A running replica of schema 1 never looks at the version again, but it reads `changes` before every write. It takes
-- this error for a database that is away, so it refuses writes with 503.
ALTER TABLE changes RENAME TO feed;
CREATE FUNCTION refuse_schema_1() RETURNS BIGINT LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'a newer Forage has upgraded it; upgrade this replica too' USING ERRCODE = 'cannot_connect_now';
END $$;
CREATE VIEW changes AS SELECT refuse_schema_1() AS id, 0::BIGINT AS time, ''::BYTEA AS change;
-- Its readiness check reads this column, and now fails, which takes it out of the load balancer.
ALTER TABLE totals RENAME COLUMN erasures TO removals;
-- Changes are encoded differently from here on. An empty one stands for one that is no longer known.
UPDATE feed SET change = '';
-- A change lasts for minutes, and would be compressed while the write lock is held.
ALTER TABLE feed ALTER change SET STORAGE EXTERNAL;

-- These too are explained in 2.sqlite.sql.
CREATE TABLE traffic (
    length BIGINT NOT NULL,
    is_arm BIGINT NOT NULL,
    start BIGINT NOT NULL,
    name BYTEA NOT NULL,
    recommendations BIGINT NOT NULL,
    impressions BIGINT NOT NULL,
    clicks BIGINT NOT NULL,
    orders BIGINT NOT NULL,
    revenue DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (length, is_arm, start, name)
);
CREATE TABLE visits (
    user_id BIGINT NOT NULL,
    day BIGINT NOT NULL,
    placement BYTEA NOT NULL,
    latest BIGINT NOT NULL,
    PRIMARY KEY (user_id, day, placement)
);
CREATE TABLE assignments (
    user_id BIGINT NOT NULL,
    experiment BIGINT NOT NULL,
    arm BYTEA NOT NULL,
    earliest BIGINT NOT NULL,
    latest BIGINT NOT NULL,
    recommendations BIGINT NOT NULL,
    impressions BIGINT NOT NULL,
    clicks BIGINT NOT NULL,
    orders BIGINT NOT NULL,
    revenue DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (user_id, experiment)
);
CREATE TABLE sales (
    id BIGINT PRIMARY KEY,
    user_id BIGINT NOT NULL,
    item_id BIGINT NOT NULL,
    time BIGINT NOT NULL,
    orders BIGINT NOT NULL,
    revenue DOUBLE PRECISION NOT NULL,
    token BIGINT,
    placement BYTEA,
    assignee BIGINT,
    experiment BIGINT,
    arm BYTEA
);
CREATE INDEX sales_by_user ON sales (user_id);
