-- Ids are dense and never reused, so rows of these three tables are never deleted.
CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT, is_session INTEGER NOT NULL, UNIQUE (name, is_session));
CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, fields TEXT);
CREATE TABLE kinds (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
INSERT INTO kinds VALUES (0, 'click');

-- A run is some of one user's events, packed in order of arrival. Events are only ever read by user.
CREATE TABLE event_runs (id INTEGER PRIMARY KEY, user_id INTEGER NOT NULL, events BLOB NOT NULL);
CREATE INDEX event_runs_by_user ON event_runs (user_id);
-- The latest runs. A commit rewrites every page that it touches, so events of random users go to a table of few pages.
CREATE TABLE fresh_runs (
    user_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    events BLOB NOT NULL,
    PRIMARY KEY (user_id, id)
) WITHOUT ROWID;
CREATE TABLE event_keys (key TEXT PRIMARY KEY, user_id INTEGER NOT NULL) WITHOUT ROWID;
-- The sessions that were merged into each user. Their keys are still filed under the session.
CREATE TABLE logins (
    user_id INTEGER NOT NULL,
    session_id INTEGER NOT NULL,
    PRIMARY KEY (user_id, session_id)
) WITHOUT ROWID;
CREATE TABLE totals (
    events INTEGER NOT NULL,
    imported_files INTEGER NOT NULL,
    fresh_runs INTEGER NOT NULL,
    erasures INTEGER NOT NULL,
    slates INTEGER NOT NULL,
    replicas INTEGER NOT NULL
);
INSERT INTO totals VALUES (0, 0, 0, 0, 0, 0);

CREATE TABLE friends (
    user_id INTEGER NOT NULL,
    friend_id INTEGER NOT NULL,
    weight REAL,
    PRIMARY KEY (user_id, friend_id)
) WITHOUT ROWID;

CREATE TABLE slates (
    id INTEGER PRIMARY KEY,
    user_id INTEGER,
    time INTEGER NOT NULL,
    placement TEXT NOT NULL,
    slots BLOB NOT NULL,
    token INTEGER,
    after INTEGER,
    arm TEXT NOT NULL,
    cost REAL NOT NULL,
    shortlist BLOB NOT NULL
);
CREATE INDEX slates_by_user ON slates (user_id, id);
CREATE INDEX slates_by_token ON slates (token) WHERE token IS NOT NULL;
-- How many copies of an imported slate are stored, and how many the file that last had it has had so far.
CREATE TABLE imported_slates (
    fingerprint INTEGER PRIMARY KEY,
    stored INTEGER NOT NULL,
    file INTEGER NOT NULL,
    in_file INTEGER NOT NULL
);

CREATE TABLE settings (key TEXT PRIMARY KEY, value BLOB NOT NULL);
-- What each recent write changed, for the other engines that share the store.
CREATE TABLE changes (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, change BLOB NOT NULL);
