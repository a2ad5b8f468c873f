-- Credentials of devices and collectors, and what collectors are told.

-- A revoked one stays for as long as its letters can, so that they count against its owner.
CREATE TABLE credentials (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    enrolment TEXT NOT NULL,
    revoked_at BIGINT,
    -- A collector sends one letter at a time, so only this one can come again.
    last_letter TEXT
);
CREATE INDEX credentials_by_owner ON credentials (owner);

-- Mailboxes whose letters may not be read.
CREATE TABLE mailbox_notices (
    owner TEXT NOT NULL,
    mailbox TEXT NOT NULL,
    notice TEXT NOT NULL,
    PRIMARY KEY (owner, mailbox)
);
