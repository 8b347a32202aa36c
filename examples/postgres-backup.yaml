# Dumps a PostgreSQL database every night, and keeps the dump only if it can be restored.
# Its commands reach the database's port, and write the backups' folder, and nothing else.
schedule: "30 2 * * *"
lock: orders-db                   # give migrations the same lock, and they never run beside it
expect: {success_every: 26h, finish_within: 2h}
timeout: 4h
workspace: ./backups
bash: strict
env: {PGHOST: db.example.com, PGPORT: 5432, PGUSER: backup, PGDATABASE: orders}

approval:
  network: ["db.example.com:5432"]
  secrets: [PGPASSWORD]
  rules:
    - allow: shell(pg_dump --format=custom --file=partial.dump)
    - allow: shell(createdb restore_check)
    - allow: shell(pg_restore --exit-on-error --no-owner --dbname=restore_check partial.dump)
    - allow: shell(psql --dbname=restore_check *)
    - allow: shell(mv partial.dump orders-*.dump)
    - allow: shell(dropdb --if-exists --force restore_check)
    - allow: shell(rm -f partial.dump)

steps:
  - shell: pg_dump --format=custom --file=partial.dump
    secrets: [PGPASSWORD]
    retries: 2
    backoff: 1m
  - id: restore
    shell: |
      createdb restore_check
      pg_restore --exit-on-error --no-owner --dbname=restore_check partial.dump
      rows=$(psql --dbname=restore_check --no-psqlrc -At -c 'SELECT count(*) FROM orders')
      test "$rows" -gt 0
    secrets: [PGPASSWORD]
  - shell: mv partial.dump "orders-$DAY.dump"
    env: {DAY: "${{ job.scheduled_at[:10] }}"}

# These run after a failure, a timeout or a cancel too, while the job still holds its lock.
finally:
  - shell: dropdb --if-exists --force restore_check
    secrets: [PGPASSWORD]
  - shell: rm -f partial.dump
