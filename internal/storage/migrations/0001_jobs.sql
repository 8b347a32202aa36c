-- Times are milliseconds since 1970, and zero means none.
-- NAME is text that sorts by its bytes, and BYTES is a blob, in either database.

CREATE TABLE installation (id NAME PRIMARY KEY);

CREATE TABLE routines (
  name           NAME PRIMARY KEY,
  version        BIGINT NOT NULL,
  spec           BYTES NOT NULL,
  sealed         BYTES,
  overrides      BYTES NOT NULL,
  folder         TEXT NOT NULL,
  problem        TEXT NOT NULL,
  paused         TEXT NOT NULL,
  next_slot      BIGINT NOT NULL,
  next_at        BIGINT NOT NULL,
  pause_after    BIGINT NOT NULL,
  notify_success BOOLEAN NOT NULL,
  failures       BIGINT NOT NULL,
  noticed_at     BIGINT NOT NULL,
  last_job       NAME NOT NULL,
  last_state     TEXT NOT NULL,
  last_at        BIGINT NOT NULL
);
CREATE INDEX routines_due ON routines (next_at) WHERE next_at > 0;

CREATE TABLE jobs (
  id           NAME PRIMARY KEY,
  routine      NAME NOT NULL,
  state        NAME NOT NULL,
  hold         BIGINT NOT NULL,
  lane         NAME NOT NULL,
  fence        BIGINT NOT NULL DEFAULT 0,
  cancel       TEXT NOT NULL DEFAULT '',
  session      NAME NOT NULL DEFAULT '',
  worker       TEXT NOT NULL DEFAULT '',
  reason       TEXT NOT NULL,
  detail       TEXT NOT NULL,
  cause        TEXT NOT NULL,
  queue        TEXT NOT NULL,
  node         TEXT NOT NULL,
  machine      NAME NOT NULL,
  holder       NAME NOT NULL,
  dedupe       NAME NOT NULL,
  scratch      NAME NOT NULL,
  missed       BIGINT NOT NULL,
  scheduled_at BIGINT NOT NULL,
  created_at   BIGINT NOT NULL,
  ready_at     BIGINT NOT NULL DEFAULT 0,
  started_at   BIGINT NOT NULL DEFAULT 0,
  claimed_at   BIGINT NOT NULL DEFAULT 0,
  ended_at     BIGINT NOT NULL,
  ran          BIGINT NOT NULL DEFAULT 0,
  digest       BYTES NOT NULL,
  envelope     BYTES NOT NULL
);
CREATE INDEX jobs_routine ON jobs (routine, id);
CREATE INDEX jobs_state ON jobs (state, hold, lane, id) WHERE state <> 'succeeded';
CREATE UNIQUE INDEX jobs_dedupe ON jobs (routine, dedupe) WHERE dedupe <> '';
CREATE INDEX jobs_scratch ON jobs (scratch) WHERE scratch <> '';

-- A row with part 0 holds the events of one write as JSON lines, and seq is the last one's.
-- A row with a higher part holds output that followed event seq.
CREATE TABLE journal (
  job  NAME NOT NULL,
  seq  BIGINT NOT NULL,
  part BIGINT NOT NULL,
  body BYTES NOT NULL,
  PRIMARY KEY (job, seq, part)
) CLUSTERED;

-- Most jobs start under the same rules, so job_start refers to them here.
CREATE TABLE rulesets (digest NAME PRIMARY KEY, body BYTES NOT NULL);

CREATE TABLE workers (
  id         NAME PRIMARY KEY,
  machine    NAME NOT NULL,
  heartbeat  BIGINT NOT NULL,
  gone       BOOLEAN NOT NULL,
  body       BYTES NOT NULL
);
CREATE INDEX workers_heartbeat ON workers (heartbeat);

CREATE TABLE approvals (
  id         NAME PRIMARY KEY,
  job        NAME NOT NULL,
  state      NAME NOT NULL,
  expires_at BIGINT NOT NULL,
  body       BYTES NOT NULL
);
CREATE INDEX approvals_job ON approvals (job);
CREATE INDEX approvals_pending ON approvals (expires_at) WHERE state = 'pending';

CREATE TABLE grants (
  id         NAME PRIMARY KEY,
  routine    NAME NOT NULL,
  call_key   NAME NOT NULL,
  expires_at BIGINT NOT NULL,
  body       BYTES NOT NULL
);
CREATE UNIQUE INDEX grants_call ON grants (routine, call_key);

CREATE TABLE changes (
  id      NAME PRIMARY KEY,
  routine NAME NOT NULL,
  made_at BIGINT NOT NULL,
  author  TEXT NOT NULL,
  what    TEXT NOT NULL
);
CREATE INDEX changes_routine ON changes (routine, id);

CREATE TABLE secrets (name NAME PRIMARY KEY, sealed BYTES NOT NULL, updated_at BIGINT NOT NULL);

CREATE TABLE notices (
  id         NAME PRIMARY KEY,
  kind       TEXT NOT NULL,
  routine    NAME NOT NULL,
  job        NAME NOT NULL,
  approval   NAME NOT NULL,
  detail     TEXT NOT NULL,
  created_at BIGINT NOT NULL
);

CREATE TABLE artifacts (job NAME PRIMARY KEY, archive BYTES NOT NULL);
