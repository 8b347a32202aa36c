-- Finds a job by the ending of its id. Only the last character leads, so that new entries go to
-- 32 places and not all over the index. Live jobs are few, and are left out to spare their updates.
CREATE INDEX jobs_ending ON jobs (substr(id, 20), id) WHERE ended_at > 0;
