-- Samples, in the forms that daemon/samples describes. Like chunks, these rows do not cascade.
--
-- A run's batches are numbered in the order in which they were stored. One may have a row in each
-- of the three tables.

-- Retention has removed the samples before this.
ALTER TABLE runs ADD COLUMN samples_trimmed_ns INTEGER NOT NULL DEFAULT 0;
-- NULL unless a timebase reads the event.
ALTER TABLE events ADD COLUMN remainder INTEGER;

CREATE TABLE sample_chunks (
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    batch INTEGER NOT NULL,
    segment INTEGER NOT NULL,
    first_ns INTEGER NOT NULL,
    end_ns INTEGER NOT NULL,
    -- It may hold kernel addresses, or samples of others' processes.
    restricted INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX sample_chunks_by_batch ON sample_chunks (session, run, batch);
CREATE INDEX sample_chunks_by_time ON sample_chunks (session, run, end_ns);

-- The tasks and stacks that a segment's chunks refer to, in the pieces in which they came.
CREATE TABLE sample_dictionaries (
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    segment INTEGER NOT NULL,
    batch INTEGER NOT NULL,
    -- No chunk of the segment ends later. NULL until the next segment begins.
    end_ns INTEGER,
    bytes INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX sample_dictionaries_by_batch ON sample_dictionaries (session, run, segment, batch);
CREATE INDEX sample_dictionaries_by_time ON sample_dictionaries (session, run, end_ns, segment);

-- Objects and symbols, for the whole run.
CREATE TABLE sample_names (
    session INTEGER NOT NULL,
    run INTEGER NOT NULL,
    batch INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX sample_names_by_batch ON sample_names (session, run, batch);
