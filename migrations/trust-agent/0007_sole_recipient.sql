-- The one recipient who gets the result of a `score` job. NULL where every recipient does.
ALTER TABLE jobs ADD COLUMN sole_recipient TEXT;
