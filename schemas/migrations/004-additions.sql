-- For each of `cpus`, "SOCKET.DIE.CORE.NODE,", or just "," if it was offline.
ALTER TABLE runs ADD COLUMN topology TEXT;
-- Why a run ended, where its ending does not say it all.
ALTER TABLE runs ADD COLUMN reason TEXT;

-- Names belong to a segment, and expire with it as its dictionary does. Those of segment 0 are for
-- a whole run in the first format.
ALTER TABLE sample_names ADD COLUMN segment INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sample_names ADD COLUMN end_ns INTEGER;
ALTER TABLE sample_names ADD COLUMN bytes INTEGER NOT NULL DEFAULT 0;
CREATE INDEX sample_names_by_segment ON sample_names (session, run, segment, batch);
CREATE INDEX sample_names_by_time ON sample_names (session, run, end_ns, segment);

-- For regions that a run has taken over from a program with other events. Otherwise NULL.
ALTER TABLE region_counts ADD COLUMN name TEXT;
ALTER TABLE region_counts ADD COLUMN unit TEXT;
ALTER TABLE region_counts ADD COLUMN scale REAL;
-- What a sampled event counted beyond its samples' periods, or NULL, and how many tasks exited.
ALTER TABLE events ADD COLUMN unsampled INTEGER;
ALTER TABLE events ADD COLUMN exits INTEGER NOT NULL DEFAULT 0;


-- A run's rows for cgroups: their totals, and their intervals. docs/storage.md gives the format.
CREATE TABLE cgroup_totals (
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (session, run),
    FOREIGN KEY (session, run) REFERENCES runs ON DELETE CASCADE
);
CREATE TABLE cgroup_chunks (
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    end_ns INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX cgroup_chunks_by_time ON cgroup_chunks (session, run, end_ns);

-- Each time that a trigger fired on a run. uid is -1 for a trigger of pmud.conf, and recording is
-- NULL if none could be started. The run's samples from keep_from_ns to keep_to_ns show the moment.
CREATE TABLE firings (
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    uid INTEGER NOT NULL,
    name TEXT NOT NULL,
    at_us INTEGER NOT NULL,
    recording INTEGER,
    keep_from_ns INTEGER NOT NULL,
    keep_to_ns INTEGER NOT NULL,
    PRIMARY KEY (session, run, time_ns, uid, name),
    FOREIGN KEY (session, run) REFERENCES runs ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX firings_by_trigger ON firings (uid, name, at_us);

-- How long the samples of a profile stay, or NULL, and up to when they have been looked at for that.
ALTER TABLE runs ADD COLUMN keep_ns INTEGER;
ALTER TABLE runs ADD COLUMN aged_ns INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_that_age ON runs (session, run) WHERE keep_ns IS NOT NULL;

-- A trigger that a client has set, and the run with which it outlives the daemon.
CREATE TABLE triggers (
    uid INTEGER NOT NULL,
    name TEXT NOT NULL,
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (uid, name),
    FOREIGN KEY (session, run) REFERENCES runs ON DELETE CASCADE
) WITHOUT ROWID;
