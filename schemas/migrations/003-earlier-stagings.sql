-- What a session was staged as for its runs up to last_run, before it was staged again.
CREATE TABLE earlier_stagings (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    last_run INTEGER NOT NULL,
    host TEXT,
    kernel TEXT,
    cpu_model TEXT,
    command TEXT,
    config TEXT,
    PRIMARY KEY (session, last_run)
);
