-- Sessions, their runs and their series. A migration that has been released never changes.
--
-- Counts are unsigned 64-bit values held in SQLite's signed integers, so 2^63 and above read as
-- negative. A time in _us is the wall clock since 1970. A time in _ns counts from a run's start.

-- AUTOINCREMENT remembers the highest id, also after that session is deleted.
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid INTEGER NOT NULL,
    name TEXT,
    state TEXT NOT NULL DEFAULT 'staged',
    n_runs INTEGER NOT NULL DEFAULT 0,
    bytes INTEGER NOT NULL DEFAULT 0,
    created_at_us INTEGER NOT NULL,
    -- When it was last staged, or its last run began or ended.
    active_at_us INTEGER NOT NULL,
    always_on INTEGER NOT NULL,
    user TEXT,
    pid INTEGER NOT NULL,
    tid INTEGER NOT NULL,
    birth INTEGER NOT NULL,
    host TEXT,
    kernel TEXT,
    cpu_model TEXT,
    command TEXT,
    config TEXT
);
CREATE INDEX sessions_by_uid ON sessions (uid);
CREATE INDEX sessions_by_name ON sessions (name) WHERE name IS NOT NULL;
CREATE INDEX sessions_by_state ON sessions (state, active_at_us);

CREATE TABLE labels (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    position INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (session, position)
) WITHOUT ROWID;
CREATE UNIQUE INDEX labels_by_value ON labels (key, value, session);

CREATE TABLE encodings (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    position INTEGER NOT NULL,
    event INTEGER NOT NULL,
    name TEXT,
    pmu TEXT,
    type INTEGER NOT NULL,
    config INTEGER NOT NULL,
    config1 INTEGER NOT NULL,
    config2 INTEGER NOT NULL,
    PRIMARY KEY (session, position)
) WITHOUT ROWID;

CREATE TABLE runs (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    run INTEGER NOT NULL,
    ending TEXT,
    started_at_us INTEGER NOT NULL,
    elapsed_ns INTEGER NOT NULL,
    -- Retention has removed the intervals up to here.
    trimmed_ns INTEGER NOT NULL DEFAULT 0,
    -- What the result adds to the session's bytes.
    result_bytes INTEGER NOT NULL DEFAULT 0,
    n_events INTEGER NOT NULL,
    -- Each row's CPU, with commas between. NULL for a task, which has one row.
    cpus TEXT,
    PRIMARY KEY (session, run)
) WITHOUT ROWID;

-- A run is here until it ends. Then its result moves to the six tables that follow.
CREATE TABLE live_runs (
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    resume BLOB NOT NULL,
    result BLOB NOT NULL,
    PRIMARY KEY (session, run),
    FOREIGN KEY (session, run) REFERENCES runs ON DELETE CASCADE
);

CREATE TABLE events (
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    event INTEGER NOT NULL,
    name TEXT,
    unit TEXT,
    scale REAL,
    reason TEXT,
    children INTEGER,
    -- NULL unless the event is sampled.
    samples INTEGER,
    lost INTEGER NOT NULL,
    throttled INTEGER NOT NULL,
    PRIMARY KEY (session, run, event),
    FOREIGN KEY (session, run) REFERENCES runs ON DELETE CASCADE
) WITHOUT ROWID;

CREATE TABLE totals (
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    event INTEGER NOT NULL,
    position INTEGER NOT NULL,
    cpu INTEGER,
    quality TEXT NOT NULL,
    value INTEGER NOT NULL,
    raw INTEGER NOT NULL,
    enabled_ns INTEGER NOT NULL,
    running_ns INTEGER NOT NULL,
    PRIMARY KEY (session, run, event, position),
    FOREIGN KEY (session, run) REFERENCES runs ON DELETE CASCADE
) WITHOUT ROWID;

CREATE TABLE metrics (
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    position INTEGER NOT NULL,
    name TEXT,
    unit TEXT,
    formula TEXT,
    reason TEXT,
    PRIMARY KEY (session, run, position),
    FOREIGN KEY (session, run) REFERENCES runs ON DELETE CASCADE
) WITHOUT ROWID;

CREATE TABLE gaps (
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    position INTEGER NOT NULL,
    from_ns INTEGER NOT NULL,
    to_ns INTEGER NOT NULL,
    cause TEXT NOT NULL,
    cpus TEXT,
    PRIMARY KEY (session, run, position),
    FOREIGN KEY (session, run) REFERENCES runs ON DELETE CASCADE
) WITHOUT ROWID;

-- Threads go by position, since a tid can be used twice in one run.
CREATE TABLE threads (
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    thread INTEGER NOT NULL,
    tid INTEGER NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (session, run, thread),
    FOREIGN KEY (session, run) REFERENCES runs ON DELETE CASCADE
) WITHOUT ROWID;

CREATE TABLE thread_counts (
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    thread INTEGER NOT NULL,
    event INTEGER NOT NULL,
    quality TEXT NOT NULL,
    value INTEGER NOT NULL,
    raw INTEGER NOT NULL,
    enabled_ns INTEGER NOT NULL,
    running_ns INTEGER NOT NULL,
    PRIMARY KEY (session, run, thread, event),
    FOREIGN KEY (session, run) REFERENCES runs ON DELETE CASCADE
) WITHOUT ROWID;

CREATE TABLE marks (
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    mark INTEGER NOT NULL,
    label TEXT,
    from_ns INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    units INTEGER,
    PRIMARY KEY (session, run, mark),
    FOREIGN KEY (session, run) REFERENCES runs ON DELETE CASCADE
) WITHOUT ROWID;

CREATE TABLE mark_counts (
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    mark INTEGER NOT NULL,
    event INTEGER NOT NULL,
    quality TEXT NOT NULL,
    value INTEGER NOT NULL,
    raw INTEGER NOT NULL,
    enabled_ns INTEGER NOT NULL,
    running_ns INTEGER NOT NULL,
    PRIMARY KEY (session, run, mark, event),
    FOREIGN KEY (session, run) REFERENCES runs ON DELETE CASCADE
) WITHOUT ROWID;

CREATE TABLE regions (
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    region INTEGER NOT NULL,
    tid INTEGER NOT NULL,
    name TEXT NOT NULL,
    thread TEXT NOT NULL,
    calls INTEGER NOT NULL,
    units INTEGER NOT NULL,
    n_counts INTEGER NOT NULL,
    PRIMARY KEY (session, run, region),
    FOREIGN KEY (session, run) REFERENCES runs ON DELETE CASCADE
) WITHOUT ROWID;
CREATE UNIQUE INDEX regions_by_name ON regions (session, run, tid, name);

CREATE TABLE region_counts (
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    region INTEGER NOT NULL,
    event INTEGER NOT NULL,
    quality TEXT NOT NULL,
    value INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    units INTEGER NOT NULL,
    PRIMARY KEY (session, run, region, event),
    FOREIGN KEY (session, run) REFERENCES runs ON DELETE CASCADE
) WITHOUT ROWID;

-- A session's chunks can fill gigabytes, so they do not cascade: see deleted_sessions. The summary
-- comes before the data so that reading it touches none of the data's pages.
CREATE TABLE chunks (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    from_ns INTEGER NOT NULL,
    end_ns INTEGER NOT NULL,
    n_intervals INTEGER NOT NULL,
    -- How often it has been merged. NULL once it is final.
    level INTEGER,
    bytes INTEGER NOT NULL,
    summary BLOB,
    data BLOB NOT NULL
);
CREATE INDEX chunks_by_time ON chunks (session, run, end_ns);

-- Sessions that are gone, but whose chunks are still being removed a few at a time.
CREATE TABLE deleted_sessions (id INTEGER PRIMARY KEY);

-- Sums of sessions, so that start-up need not count them.
CREATE TABLE owners (
    uid INTEGER PRIMARY KEY,
    n_sessions INTEGER NOT NULL,
    bytes INTEGER NOT NULL
);

CREATE TRIGGER session_added AFTER INSERT ON sessions BEGIN
    INSERT INTO owners VALUES (new.uid, 1, new.bytes)
    ON CONFLICT DO UPDATE SET n_sessions = n_sessions + 1, bytes = bytes + new.bytes;
END;

CREATE TRIGGER session_resized AFTER UPDATE OF bytes ON sessions BEGIN
    UPDATE owners SET bytes = bytes + new.bytes - old.bytes WHERE uid = new.uid;
END;

CREATE TRIGGER session_deleted AFTER DELETE ON sessions BEGIN
    UPDATE owners SET n_sessions = n_sessions - 1, bytes = bytes - old.bytes WHERE uid = old.uid;
    DELETE FROM owners WHERE uid = old.uid AND n_sessions = 0;
    INSERT OR IGNORE INTO deleted_sessions VALUES (old.id);
END;
