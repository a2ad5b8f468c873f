-- The studies and members that members have shown the signed statements of.
CREATE TABLE studies (
    id TEXT PRIMARY KEY,
    creator TEXT NOT NULL REFERENCES owners (id)
);
CREATE INDEX studies_by_creator ON studies (creator);

CREATE TABLE members (
    study TEXT NOT NULL REFERENCES studies (id),
    owner TEXT NOT NULL,
    PRIMARY KEY (study, owner)
);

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

CREATE INDEX upload_keys_by_study ON upload_keys (study);

-- The key of a study's pseudonyms. It is made before the charter, which names it.
CREATE TABLE pseudonym_keys (
    creator TEXT NOT NULL REFERENCES owners (id),
    nonce TEXT NOT NULL,
    public_key TEXT NOT NULL,
    -- NULL until the charter is shown. A key serves one study.
    study TEXT UNIQUE REFERENCES studies (id),
    -- NULL once destroyed.
    seed BYTEA,
    PRIMARY KEY (creator, nonce)
);

-- How many pseudonyms a member has asked for. Rows are never deleted.
CREATE TABLE id_lists (
    study TEXT NOT NULL REFERENCES studies (id),
    owner TEXT NOT NULL,
    list TEXT NOT NULL,
    ids BIGINT NOT NULL,
    PRIMARY KEY (study, owner, list)
);

-- The hash of each batch of blinded IDs that was answered. Only the same batch is answered again.
CREATE TABLE id_batches (
    study TEXT NOT NULL REFERENCES studies (id),
    owner TEXT NOT NULL,
    list TEXT NOT NULL,
    position BIGINT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (study, owner, list, position)
);
