-- When the job last held a slot, by the database's clock. Whoever was served longest ago is next.
ALTER TABLE jobs ADD COLUMN served_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX jobs_served_by_study ON jobs (study, served_at);
CREATE INDEX jobs_served_by_proposer ON jobs (proposer, served_at);

-- Where each owner wants to be notified.
CREATE TABLE webhooks (
    owner TEXT PRIMARY KEY,
    -- Wrapped, since whoever knows such a URL can usually post to it.
    url BYTEA NOT NULL,
    -- Why the last try failed, unless it succeeded.
    failure TEXT
);

-- Those that are yet to be delivered. One without a job is a test.
CREATE TABLE notifications (
    id TEXT PRIMARY KEY,
    place BIGINT NOT NULL UNIQUE,
    owner TEXT NOT NULL REFERENCES webhooks (owner),
    job TEXT REFERENCES jobs (id),
    state TEXT,
    created_at BIGINT NOT NULL,
    due_at BIGINT NOT NULL
);
CREATE INDEX notifications_by_owner ON notifications (owner, place);
