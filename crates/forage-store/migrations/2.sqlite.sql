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
