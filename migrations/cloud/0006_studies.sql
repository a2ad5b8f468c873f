-- Members who have left or were removed, with the signed statement.
CREATE TABLE departures (
    study TEXT NOT NULL REFERENCES studies (id),
    owner TEXT NOT NULL,
    departure TEXT NOT NULL,
    PRIMARY KEY (study, owner)
);

-- The studies that have an end.
CREATE TABLE study_ends (
    study TEXT PRIMARY KEY REFERENCES studies (id),
    ends_at BIGINT NOT NULL,
    -- 1 once this service has destroyed what it held.
    destroyed BIGINT NOT NULL
);
CREATE INDEX study_ends_by_time ON study_ends (destroyed, ends_at);
