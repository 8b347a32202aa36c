-- A bound secret has the hosts that it may be sent to, with spaces between them. An SSH key has the text of a
-- known-hosts file. Both are part of what the value is sealed under, so changing either leaves it unreadable.
ALTER TABLE secrets ADD COLUMN hosts TEXT NOT NULL DEFAULT '';
ALTER TABLE secrets ADD COLUMN known_hosts TEXT NOT NULL DEFAULT '';
