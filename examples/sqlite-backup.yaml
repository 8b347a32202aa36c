# Copies a SQLite database every night, checks the copy, and prunes old copies.
# It can read the database's folder and write the backups' folder, and nothing else.
schedule: "15 3 * * *"
pause_after: 5
workspace: ./backups
inputs: {days: 14}

approval:
  read: [./app]                   # a database in WAL mode needs `write` here, for its -shm file
  rules:
    - allow: shell(sqlite3 *)
    - allow: shell(date *)
    - allow: shell(grep -x ok)
    - allow: shell(find . -name app-*.db -mtime * -print -delete)

steps:
  - shell: |
      set -eo pipefail
      copy="app-$(date +%F).db"
      sqlite3 -readonly ../app/app.db ".backup $copy"
      sqlite3 "$copy" 'PRAGMA integrity_check' | grep -x ok
    retries: 2
  - shell: find . -name 'app-*.db' -mtime "+$INPUT_DAYS" -print -delete
