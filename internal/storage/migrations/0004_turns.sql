-- A job's overlap is that of its routine, if the job must not start beside another. Otherwise it is empty.
ALTER TABLE jobs ADD COLUMN overlap TEXT NOT NULL DEFAULT '';
UPDATE jobs SET overlap = 'queue' WHERE state <> 'succeeded' AND state = 'queued' AND hold = 2;

-- also_paused is a second reason for a pause, which counts again when the one in paused has gone.
ALTER TABLE routines ADD COLUMN also_paused TEXT NOT NULL DEFAULT '';
ALTER TABLE routines ADD COLUMN paused_at BIGINT NOT NULL DEFAULT 0;
UPDATE routines SET paused_at = 1 + COALESCE((SELECT MAX(created_at) FROM jobs WHERE routine = routines.name), 0)
WHERE paused <> '';

-- A JSON list of the sets of inputs that people have been told are failing. An empty digest stands for any inputs.
ALTER TABLE routines ADD COLUMN failing TEXT NOT NULL DEFAULT '';
UPDATE routines SET failing = '[{"count":' || failures || ',"noticed_at":' || noticed_at || '}]' WHERE failures > 0;

-- Revocations whose jobs may not all have been stopped yet.
CREATE TABLE revocations (routine NAME PRIMARY KEY, revoked_at BIGINT NOT NULL);
INSERT INTO revocations SELECT routine, MAX(made_at) FROM changes WHERE what = 'revoked' GROUP BY routine;

-- One row for each time that a server began to follow a routines folder.
-- From noted_at until protected_at, some worker's jobs could still write there.
CREATE TABLE folders (
  path         NAME NOT NULL,
  noted_at     BIGINT NOT NULL,
  protected_at BIGINT NOT NULL,
  machine      NAME NOT NULL,
  seen_at      BIGINT NOT NULL,
  PRIMARY KEY (path, noted_at)
);
INSERT INTO folders SELECT DISTINCT folder, 1, 1, '', 0 FROM routines WHERE folder <> '';
CREATE INDEX routines_folder ON routines (folder) WHERE paused <> 'removed';

-- Routines whose jobs cannot start, and when people were last told.
CREATE TABLE stalls (
  routine    NAME NOT NULL,
  cause      NAME NOT NULL,
  noticed_at BIGINT NOT NULL,
  seen_at    BIGINT NOT NULL,
  PRIMARY KEY (routine, cause)
);

-- No job that was made after used_until refers to the ruleset.
ALTER TABLE rulesets ADD COLUMN used_until BIGINT NOT NULL DEFAULT 0;
UPDATE rulesets SET used_until = COALESCE((SELECT MAX(created_at) FROM jobs), 0);

-- Written in order to find out whether the database takes writes.
ALTER TABLE installation ADD COLUMN probed_at BIGINT NOT NULL DEFAULT 0;
