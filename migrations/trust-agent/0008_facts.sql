-- What must outlast a restore: this service's own facts, and those that it has heard from the other. Rows never change.
CREATE TABLE facts (
    place BIGINT PRIMARY KEY,
    -- The hash of the fact, and that of all facts up to this one.
    id TEXT NOT NULL UNIQUE,
    link TEXT NOT NULL,
    fact TEXT NOT NULL,
    -- What it is about, where that is looked up, and its rank among the facts about the same.
    subject TEXT,
    rank BIGINT NOT NULL
);
CREATE INDEX facts_by_subject ON facts (subject, rank);

-- Deleted once the withdrawals and departures so far have been made facts.
INSERT INTO settings (name, value) VALUES ('earlier facts', 'to be recorded');

-- How many changes each owner has made on the day of its latest, in days since 1970.
CREATE TABLE daily_changes (
    owner TEXT PRIMARY KEY,
    day BIGINT NOT NULL,
    changes BIGINT NOT NULL
);
