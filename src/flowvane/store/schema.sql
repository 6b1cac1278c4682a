-- Format version 3. Times are seconds since 1970 and hours are hours since then, both in UTC.
-- An owner is the top 32 bits of an inside host's key. A route is a 64-bit key, read as signed.

-- Small named values, as JSON: read positions, counts, the clock, drift state, troubles.
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- Blocks of rows, of the kinds that `segments.py` lists. `low` and `high` bound the owners on a
-- shelf, the times of pending events, or the pages of a run of the ledger.
CREATE TABLE IF NOT EXISTS segments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    first_hour INTEGER NOT NULL,
    last_hour INTEGER NOT NULL,
    size INTEGER NOT NULL,
    data BLOB NOT NULL,
    low INTEGER NOT NULL DEFAULT 0,
    high INTEGER NOT NULL DEFAULT 4294967295,
    checksum INTEGER
);
CREATE INDEX IF NOT EXISTS segments_by_kind
    ON segments (kind, id, first_hour, last_hour, size, low, high);

-- The ledger's entries. A page's id is its run's segment, times 2**24, plus its place in the run.
CREATE TABLE IF NOT EXISTS pages (
    id INTEGER PRIMARY KEY,
    checksum INTEGER NOT NULL,
    data BLOB NOT NULL
);

-- Which findings count. Rows of a segment that have no line here have been replaced.
CREATE TABLE IF NOT EXISTS findings (
    route INTEGER NOT NULL,
    owner INTEGER NOT NULL,
    segment INTEGER NOT NULL,
    first_hour INTEGER NOT NULL,
    last_hour INTEGER NOT NULL,
    score REAL NOT NULL,
    allowed INTEGER NOT NULL,
    PRIMARY KEY (segment, route, owner)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS findings_by_route ON findings (route);

-- Routes whose incidents must be worked out again. Those with a higher score go first.
CREATE TABLE IF NOT EXISTS stale (route INTEGER PRIMARY KEY, score REAL NOT NULL);

-- Routes whose incidents rest on findings that are not settled, and so are only in memory.
CREATE TABLE IF NOT EXISTS drafted (route INTEGER PRIMARY KEY);

-- Each inside host's part in each episode. Its times are microseconds.
CREATE TABLE IF NOT EXISTS deeds (
    route INTEGER NOT NULL,
    host TEXT NOT NULL,
    kind TEXT NOT NULL,
    stage TEXT,
    score REAL NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    incident TEXT
);
CREATE INDEX IF NOT EXISTS deeds_by_route ON deeds (route);
CREATE INDEX IF NOT EXISTS deeds_by_host ON deeds (host);

-- What lists need. `score` and `verdict` are as weighed by the verdicts in force.
CREATE TABLE IF NOT EXISTS incidents (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    score REAL NOT NULL,
    verdict TEXT,
    first_seen REAL NOT NULL,
    last_seen REAL NOT NULL,
    flows INTEGER NOT NULL,
    summary TEXT NOT NULL,
    -- How much an answer about it would teach.
    interest REAL NOT NULL,
    -- A later review, with more context, no longer found it.
    withdrawn INTEGER NOT NULL DEFAULT 0,
    -- The least score of the highest severity that it was announced at.
    announced INTEGER NOT NULL DEFAULT -1,
    -- 0 if an earlier release found it and this one has not.
    route INTEGER NOT NULL
);
-- Holds all that a list is filtered or ordered by, so that a search never visits the table.
CREATE INDEX IF NOT EXISTS incidents_by_score
    ON incidents (withdrawn, score DESC, id, verdict, kind, first_seen, last_seen, summary);
CREATE INDEX IF NOT EXISTS incidents_by_verdict ON incidents (withdrawn, verdict, score);
CREATE INDEX IF NOT EXISTS incidents_by_interest ON incidents (withdrawn, verdict, interest DESC);
CREATE INDEX IF NOT EXISTS incidents_by_time ON incidents (last_seen);
CREATE INDEX IF NOT EXISTS incidents_by_route ON incidents (route);
CREATE INDEX IF NOT EXISTS incidents_by_news ON incidents (announced, score);

-- The whole incident as it was found, as JSON, and some of its flows, as deflated Parquet.
CREATE TABLE IF NOT EXISTS records (
    id TEXT PRIMARY KEY REFERENCES incidents ON DELETE CASCADE,
    record TEXT NOT NULL,
    flows BLOB
);

-- What else leads to an incident: an `alias`, an `heir`, a `host`, a `signature` in hexadecimal,
-- or for searches a `name`, a `port` or a `technique`.
CREATE TABLE IF NOT EXISTS links (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    id TEXT NOT NULL REFERENCES incidents ON DELETE CASCADE,
    PRIMARY KEY (kind, name, id)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS links_by_incident ON links (id);

-- Never deleted. An undone verdict stays, with the time of the undoing.
CREATE TABLE IF NOT EXISTS verdicts (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    incident TEXT NOT NULL,
    label TEXT NOT NULL,
    author TEXT NOT NULL,
    summary TEXT NOT NULL,
    trace TEXT NOT NULL,
    undone REAL,
    undone_by TEXT
);

-- Notes on incidents, and their closings and reopenings. `incident` follows every folding.
CREATE TABLE IF NOT EXISTS journal (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    incident TEXT NOT NULL,
    author TEXT NOT NULL,
    action TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS journal_by_incident ON journal (incident);

-- How far each incident had come when it was closed.
CREATE TABLE IF NOT EXISTS closures (
    id TEXT PRIMARY KEY REFERENCES incidents ON DELETE CASCADE,
    flows INTEGER NOT NULL,
    last_seen REAL NOT NULL
) WITHOUT ROWID;

-- Domains that an analyst always allows.
CREATE TABLE IF NOT EXISTS allowed (
    domain TEXT PRIMARY KEY,
    time REAL NOT NULL,
    author TEXT NOT NULL
) WITHOUT ROWID;

-- Each hour's counts, with those of rows that are not settled apart. Its times are microseconds.
CREATE TABLE IF NOT EXISTS hours (
    hour INTEGER NOT NULL,
    settled INTEGER NOT NULL,
    flows INTEGER NOT NULL,
    summaries INTEGER NOT NULL,
    novel INTEGER NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    PRIMARY KEY (hour, settled)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS drifts (
    hour INTEGER NOT NULL,
    summary TEXT NOT NULL,
    moved TEXT NOT NULL,
    -- The incident that asks about it, and where and when it was seen, as JSON. Both are null if
    -- an earlier release found it.
    incident TEXT UNIQUE,
    course TEXT
);

CREATE TABLE IF NOT EXISTS versions (
    version INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    reason TEXT NOT NULL,
    behaviours INTEGER NOT NULL,
    attacks INTEGER NOT NULL
);

-- The models that each version holds, each packed as a model file is.
CREATE TABLE IF NOT EXISTS version_models (
    version INTEGER NOT NULL REFERENCES versions ON DELETE CASCADE,
    name TEXT NOT NULL,
    packed BLOB NOT NULL,
    PRIMARY KEY (version, name)
);

-- Announcements waiting to be forwarded.
CREATE TABLE IF NOT EXISTS outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL);
