-- A child's place in its parent: the call that started it, and which attempt at that call.
ALTER TABLE jobs ADD COLUMN parent NAME NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN parent_call TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN attempt BIGINT NOT NULL DEFAULT 0;
CREATE INDEX jobs_parent ON jobs (parent, id) WHERE parent <> '';
CREATE INDEX jobs_live_children ON jobs (parent, hold, id) WHERE parent <> '' AND ended_at = 0;

ALTER TABLE jobs ADD COLUMN has_children BOOLEAN NOT NULL DEFAULT FALSE;
-- How many of its children may be under way at once. It is zero while none of them waits in line.
ALTER TABLE jobs ADD COLUMN width BIGINT NOT NULL DEFAULT 0;
CREATE INDEX jobs_width ON jobs (id) WHERE width > 0;

-- What a waiting job waits for, if not for a person: 'children', or 'time' until ready_at.
ALTER TABLE jobs ADD COLUMN awaits NAME NOT NULL DEFAULT '';
CREATE INDEX jobs_awaits ON jobs (awaits, ready_at) WHERE awaits <> '';
-- How a job ends, as JSON, once the children that it is stopping have ended.
ALTER TABLE jobs ADD COLUMN ending TEXT NOT NULL DEFAULT '';
-- 'armed' if the job has a finally, and 'due' once its other steps have ended.
ALTER TABLE jobs ADD COLUMN cleanup TEXT NOT NULL DEFAULT '';

ALTER TABLE jobs ADD COLUMN lock_name NAME NOT NULL DEFAULT '';
CREATE INDEX jobs_lock ON jobs (lock_name, hold, id) WHERE lock_name <> '' AND ended_at = 0;

-- Set once the job has been found to take longer than its routine expects.
ALTER TABLE jobs ADD COLUMN late BOOLEAN NOT NULL DEFAULT FALSE;

-- What a job's descendants have used of models. They are counted for the topmost job alone.
CREATE TABLE trees (
  job         NAME PRIMARY KEY,
  descendants BIGINT NOT NULL DEFAULT 0,
  turns       BIGINT NOT NULL DEFAULT 0,
  input       BIGINT NOT NULL DEFAULT 0,
  output      BIGINT NOT NULL DEFAULT 0,
  cached      BIGINT NOT NULL DEFAULT 0,
  resent      BIGINT NOT NULL DEFAULT 0,
  cost        DOUBLE PRECISION NOT NULL DEFAULT 0
);

CREATE TABLE remembered (
  routine   NAME NOT NULL,
  name      NAME NOT NULL,
  value     TEXT NOT NULL,
  untrusted BOOLEAN NOT NULL,
  job       NAME NOT NULL,
  kept_at   BIGINT NOT NULL,
  PRIMARY KEY (routine, name)
);

-- A routine that owes a job to the success of another, which it follows.
CREATE TABLE successions (job NAME NOT NULL, routine NAME NOT NULL, PRIMARY KEY (job, routine));
ALTER TABLE routines ADD COLUMN after_name NAME NOT NULL DEFAULT '';
CREATE INDEX routines_after ON routines (after_name) WHERE after_name <> '';

-- What a routine expects, in milliseconds. A lapse counts from its last success or, if later, from watched_since.
ALTER TABLE routines ADD COLUMN success_every BIGINT NOT NULL DEFAULT 0;
ALTER TABLE routines ADD COLUMN finish_within BIGINT NOT NULL DEFAULT 0;
ALTER TABLE routines ADD COLUMN watched_since BIGINT NOT NULL DEFAULT 0;
ALTER TABLE routines ADD COLUMN overdue_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE routines ADD COLUMN last_success BIGINT NOT NULL DEFAULT 0;
UPDATE routines SET last_success = COALESCE(
  (SELECT MAX(ended_at) FROM jobs WHERE routine = routines.name AND state = 'succeeded' AND cause <> 'run'), 0);
CREATE INDEX routines_success_every ON routines (name) WHERE success_every > 0;
CREATE INDEX routines_finish_within ON routines (name) WHERE finish_within > 0;
