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

-- What members are told of the IDs that two owners share. Each pair of a study is counted once, for the job named here.
CREATE TABLE overlap_counts (
    job TEXT PRIMARY KEY REFERENCES jobs (id),
    study TEXT NOT NULL REFERENCES studies (id),
    counts TEXT NOT NULL
);
CREATE INDEX overlap_counts_by_study ON overlap_counts (study);

-- For a job with noise, in place of `joined`.
ALTER TABLE job_details ADD COLUMN noisy_overlaps TEXT;

-- Records are now bound to a run, so a job that was running starts over.
DELETE FROM records;

-- The approvals so far waive no noise, so a job that has not begun waits for new ones.
UPDATE jobs SET state = 'proposed', reason = NULL, lease = NULL, lease_expires = 0
WHERE state IN ('queued', 'running') AND id IN (SELECT job FROM job_details WHERE joined IS NULL);
UPDATE recipients SET approval = NULL WHERE job IN (SELECT id FROM jobs WHERE state = 'proposed');
