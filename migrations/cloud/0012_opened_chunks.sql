-- The cloud's shares of the chunk's cells, wrapped. NULL until a job has opened it.
ALTER TABLE chunks ADD COLUMN opened BYTEA;
