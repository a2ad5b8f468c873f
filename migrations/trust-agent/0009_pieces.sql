-- The pieces of large requests, until the last one arrives. Their key is never stored.
CREATE TABLE pieces (
    request TEXT NOT NULL,
    place BIGINT NOT NULL,
    sender TEXT NOT NULL,
    received_at BIGINT NOT NULL,
    envelope BYTEA NOT NULL,
    PRIMARY KEY (request, place)
);
