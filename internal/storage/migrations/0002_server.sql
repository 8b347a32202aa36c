-- API tokens, sign-in links and sessions. Only the SHA-256 of each secret is kept.
CREATE TABLE passes (
  digest     NAME PRIMARY KEY,
  kind       NAME NOT NULL,
  name       NAME NOT NULL,
  scopes     TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  expires_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX passes_token ON passes (name) WHERE kind = 'token';

-- Where each machine's latest server could be reached, for sign-in links.
CREATE TABLE addresses (machine NAME PRIMARY KEY, url TEXT NOT NULL, noted_at BIGINT NOT NULL);

-- The notification targets of all servers. Their URLs hold credentials, and stay in the settings files.
CREATE TABLE targets (
  name     NAME PRIMARY KEY,
  opt_in   BOOLEAN NOT NULL,
  added_at BIGINT NOT NULL,
  seen_at  BIGINT NOT NULL
);

-- The outbox: one row for each notice that a target has yet to take.
CREATE TABLE deliveries (
  target     NAME NOT NULL,
  id         NAME NOT NULL,
  kind       TEXT NOT NULL,
  routine    NAME NOT NULL,
  job        NAME NOT NULL,
  approval   NAME NOT NULL,
  detail     TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  attempts   BIGINT NOT NULL DEFAULT 0,
  ready_at   BIGINT NOT NULL DEFAULT 0,
  held_until BIGINT NOT NULL DEFAULT 0,
  PRIMARY KEY (target, id)
);
