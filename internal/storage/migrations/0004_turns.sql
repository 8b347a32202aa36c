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

-- Files of a routines folder that are not applied, and why. A row for the folder itself stands for all of them.
CREATE TABLE file_problems (folder NAME NOT NULL, path NAME NOT NULL, problem TEXT NOT NULL, PRIMARY KEY (folder, path));

-- The patterns of the routines that a token or session is limited to, between spaces. Empty means all.
ALTER TABLE passes ADD COLUMN routines TEXT NOT NULL DEFAULT '';

-- Every change and every refused operation.
CREATE TABLE audit (
  id      NAME PRIMARY KEY,
  made_at BIGINT NOT NULL,
  author  NAME NOT NULL,
  action  NAME NOT NULL,
  target  TEXT NOT NULL,
  routine NAME NOT NULL,
  job     NAME NOT NULL,
  allowed BOOLEAN NOT NULL,
  detail  TEXT NOT NULL
);
CREATE INDEX audit_job ON audit (job) WHERE job <> '';

-- Who asked for a job. One that a schedule made has no row.
CREATE TABLE requesters (job NAME PRIMARY KEY, author TEXT NOT NULL) CLUSTERED;

-- A value that was sealed under the key of the last rotation, so that a key can be recognised.
ALTER TABLE installation ADD COLUMN key_check TEXT NOT NULL DEFAULT '';
