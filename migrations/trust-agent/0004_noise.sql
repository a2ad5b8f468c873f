-- The seed that this service drew for a job, and what it has pinned: the computation, and the hashes of both seeds.
CREATE TABLE runs (
    job TEXT PRIMARY KEY REFERENCES jobs (id),
    computation TEXT NOT NULL,
    -- NULL once the job has ended.
    seed BYTEA,
    own_hash TEXT NOT NULL,
    other_hash TEXT
);

-- The one try that a running job has at each reveal.
CREATE TABLE reveals (
    job TEXT NOT NULL REFERENCES jobs (id),
    name TEXT NOT NULL,
    entry BYTEA NOT NULL,
    PRIMARY KEY (job, name)
);

CREATE TABLE budgets (
    owner TEXT NOT NULL REFERENCES owners (id),
    study TEXT NOT NULL,
    -- In billionths of rho.
    spent BIGINT NOT NULL,
    -- Under the owner's signature; NULL until it sets one.
    cap TEXT,
    PRIMARY KEY (owner, study)
);

-- Each contributor of each admitted job.
CREATE TABLE charges (
    owner TEXT NOT NULL REFERENCES owners (id),
    study TEXT NOT NULL,
    job TEXT NOT NULL REFERENCES jobs (id),
    -- 1 if the job has no noise.
    is_exact BIGINT NOT NULL,
    PRIMARY KEY (owner, study, job)
);

-- Every job so far was exact.
INSERT INTO charges (owner, study, job, is_exact)
SELECT DISTINCT k.owner, k.study, u.job, 1 FROM job_uploads u JOIN upload_keys k ON k.id = u.upload;

-- One row. `mark` grows with each admission and is copied to the state folder, which shows when this database goes back.
CREATE TABLE era (
    id TEXT NOT NULL,
    mark BIGINT NOT NULL
);
