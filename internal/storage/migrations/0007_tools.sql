-- Every change to the built tools takes the next number. A job notes the number at its making,
-- and has the tools that were added by then, and not yet removed.
ALTER TABLE installation ADD COLUMN tools_version BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN tools_version BIGINT NOT NULL DEFAULT 0;

CREATE TABLE tools (
  added   BIGINT PRIMARY KEY,
  removed BIGINT NOT NULL,
  name    NAME NOT NULL,
  body    BYTES NOT NULL,
  archive BYTES NOT NULL
);
