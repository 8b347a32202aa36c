# Builds a version, asks a person, deploys it, and checks that the site then serves it.
# If that check is never passed, it puts back the last version that did.
#   remit apply release.yaml deploy.yaml
#   remit trigger release --input version=v1.4.0
lock: production
workspace: ./project
bash: strict
inputs: {version: ""}

approval:
  tools: [notify, remember]
  write: [./site]                 # deploy works there, and a child gets nothing that its parent lacks
  network: [www.example.com]
  rules:
    - allow: shell(./build.sh *)
    - allow: run_routine(deploy)
    - allow: shell(ln -sfn releases/* current)
    - allow: http(GET https://www.example.com/*)

steps:
  - shell: ./build.sh "$INPUT_VERSION" "../site/releases/$INPUT_VERSION"
  - approve: Deploy ${{ inputs.version }} in place of ${{ state.live ?? "nothing" }}?
  - id: deploy
    run: deploy
    inputs: {version: "${{ inputs.version }}"}
  - wait: 2m                      # the job holds no slot meanwhile
  - id: health
    tool: http
    with: {url: "https://www.example.com/version"}
    retries: 2
  - id: verify
    shell: test "$SERVED" = "$INPUT_VERSION"
    env: {SERVED: "${{ steps.health.stdout }}"}
  - remember: {live: "${{ inputs.version }}"}

finally:
  - id: rollback
    if: '!deploy.skipped && !verify.succeeded && state.live != ""'
    run: deploy
    inputs: {version: "${{ state.live }}"}
  - if: rollback.succeeded
    notify: ${{ inputs.version }} was rolled back to ${{ state.live }} (${{ job.reason }}).
