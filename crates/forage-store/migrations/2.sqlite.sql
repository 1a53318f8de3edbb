-- A directory has no replicas. Its feed holds only what the other tables cannot tell an engine that starts after a kill.
ALTER TABLE changes RENAME TO feed;
DELETE FROM feed;

-- The key that PostgreSQL needs. Both databases have the same columns, so that rows can be copied between them.
ALTER TABLE totals ADD COLUMN id INTEGER NOT NULL DEFAULT 1;
-- It now counts the times that events were forgotten, as well as the users who were erased.
ALTER TABLE totals RENAME COLUMN erasures TO removals;

-- One-way digests of the names of deleted users, each with when, and of their event ids, with no time.
CREATE TABLE tombstones (digest INTEGER PRIMARY KEY, time INTEGER);
-- A merged session loses its name. This digest of it becomes a tombstone if the user is deleted.
ALTER TABLE logins ADD COLUMN digest INTEGER;

-- Which of its user's events an id belongs to, so that the id can be forgotten with the event.
ALTER TABLE event_keys ADD COLUMN event INTEGER;

-- A JSON object for each user that has any.
CREATE TABLE user_attributes (user_id INTEGER PRIMARY KEY, fields TEXT NOT NULL);

-- Running totals for each minute and each hour, of one placement or one arm. `length` is the period's.
CREATE TABLE traffic (
    length INTEGER NOT NULL,
    is_arm INTEGER NOT NULL,
    start INTEGER NOT NULL,
    name TEXT NOT NULL,
    recommendations INTEGER NOT NULL,
    impressions INTEGER NOT NULL,
    clicks INTEGER NOT NULL,
    orders INTEGER NOT NULL,
    revenue REAL NOT NULL,
    PRIMARY KEY (length, is_arm, start, name)
) WITHOUT ROWID;
-- When each user was last served in a placement on each day. Different users cannot be counted from totals.
CREATE TABLE visits (
    user_id INTEGER NOT NULL,
    day INTEGER NOT NULL,
    placement TEXT NOT NULL,
    latest INTEGER NOT NULL,
    PRIMARY KEY (user_id, day, placement)
) WITHOUT ROWID;
-- Each user of an experiment, with their totals. A session keeps its row when it is merged into a user.
CREATE TABLE assignments (
    user_id INTEGER NOT NULL,
    experiment INTEGER NOT NULL,
    arm TEXT NOT NULL,
    earliest INTEGER NOT NULL,
    latest INTEGER NOT NULL,
    recommendations INTEGER NOT NULL,
    impressions INTEGER NOT NULL,
    clicks INTEGER NOT NULL,
    orders INTEGER NOT NULL,
    revenue REAL NOT NULL,
    PRIMARY KEY (user_id, experiment)
) WITHOUT ROWID;
-- The purchases and refunds that were credited to a slate, or counted for an arm.
CREATE TABLE sales (
    id INTEGER PRIMARY KEY,
    user_id INTEGER NOT NULL,
    item_id INTEGER NOT NULL,
    time INTEGER NOT NULL,
    orders INTEGER NOT NULL,
    revenue REAL NOT NULL,
    token INTEGER,
    placement TEXT,
    assignee INTEGER,
    experiment INTEGER,
    arm TEXT
);
CREATE INDEX sales_by_user ON sales (user_id);
