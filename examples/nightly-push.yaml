# Tests a Go repository every night, and pushes it once a person approves.
# The approval covers the commit that was tested: if the repository changes
# while the ask waits, nothing is pushed and Remit asks again.
schedule: "0 2 * * *"
workspace: ./project              # your checkout

approval:
  rules:
    - allow: shell(go test *)
    - ask: shell(git push origin HEAD)
  network: ["@packages"]          # add your git host, for a remote over HTTPS
  write: [./origin.git]           # here the remote is a folder

steps:
  - shell: go test ./...
    limit: {write: []}            # tests can change neither the checkout nor the remote
  - shell: git push origin HEAD
