-- Names with versions, and this service's own record of grants.

-- Each version of each model that has a name.
CREATE TABLE offers (
    id TEXT PRIMARY KEY,
    place BIGINT NOT NULL UNIQUE,
    publisher TEXT NOT NULL,
    name TEXT NOT NULL,
    offer TEXT NOT NULL,
    -- Both NULL for a published model.
    kept_job TEXT,
    audience TEXT,
    -- When it took over. Only the cloud knows that of a published model.
    live_at BIGINT
);
CREATE INDEX offers_by_name ON offers (publisher, name);

-- The contributors to an offer's job, other than its publisher.
CREATE TABLE offer_contributors (
    model TEXT NOT NULL REFERENCES offers (id) ON DELETE CASCADE,
    owner TEXT NOT NULL,
    consent TEXT,
    PRIMARY KEY (model, owner)
);
CREATE INDEX offer_contributors_by_owner ON offer_contributors (owner);

-- Grants belong to a name, so they outlast its versions. One that is ended has a quota of 0, and keeps its count.
CREATE TABLE name_grants (
    publisher TEXT NOT NULL,
    name TEXT NOT NULL,
    owner TEXT NOT NULL,
    quota BIGINT NOT NULL,
    -- Rows asked of published versions. Those of a kept model are counted in kept_queries.
    used BIGINT NOT NULL,
    PRIMARY KEY (publisher, name, owner)
);
CREATE INDEX name_grants_by_owner ON name_grants (owner);

-- The queries that have been counted, and how often each was begun. The model is a published offer, or a kept one's job.
CREATE TABLE query_tries (
    model TEXT NOT NULL,
    digest TEXT NOT NULL,
    tries BIGINT NOT NULL,
    PRIMARY KEY (model, digest)
);
-- No query of an earlier release is accepted again, so its tries need not be kept.
DROP TABLE kept_charges;

-- The training run that left the share. NULL if an earlier release stored it.
ALTER TABLE kept_models ADD COLUMN run TEXT;
-- 1 if it was trained with noise, as no earlier model was.
ALTER TABLE kept_models ADD COLUMN has_noise BIGINT NOT NULL DEFAULT 0;
