-- Names with versions, for published and kept models.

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
    live_at BIGINT,
    -- Those of a published model, once every contributor has consented and the publisher has sent them.
    weights BYTEA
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

-- Offers from an earlier release, which the trust agent has yet to be told of.
CREATE TABLE inherited_offers (
    model TEXT PRIMARY KEY REFERENCES offers (id) ON DELETE CASCADE
);

INSERT INTO offers (id, place, publisher, name, offer, live_at, weights)
SELECT id, place, publisher, name, offer, CASE WHEN weights IS NOT NULL THEN 0 END, weights FROM models;
INSERT INTO inherited_offers (model) SELECT id FROM models;
INSERT INTO offer_contributors (model, owner, consent) SELECT model, owner, consent FROM model_contributors;
INSERT INTO name_grants (publisher, name, owner, quota, used)
SELECT m.publisher, m.name, g.owner, g.quota, g.used FROM grants g JOIN models m ON m.id = g.model;
DROP TABLE grants;
DROP TABLE model_contributors;
DROP TABLE models;
