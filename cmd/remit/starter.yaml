# A routine: when it runs, what it may do, and its steps.
#   remit check FILE    says what each step may touch, and runs nothing
#   remit run FILE      runs it now
#   remit apply FILE    stores it, for `remit serve` to run on schedule

# schedule: "0 2 * * *"       # five cron fields, @daily or "@every 10m"
# timezone: Europe/Berlin     # the default is UTC
# workspace: ./project        # the default is a scratch folder for each job

bash: strict                  # shell text stops at the first command that fails

inputs:
  who: world                  # change it with --input who=...

# What its jobs may do. Anything else is denied. Commands run in a sandbox that
# holds the workspace and your toolchains, with no network and no secrets.
approval:
  tools: [read_file]
  rules:                      # the last rule that matches decides
    - allow: shell(echo *)
    - allow: shell(date *)
    - ask: shell(git push *)  # this would wait for `remit approve`
  # network: [api.example.com]
  # secrets: [DEPLOY_TOKEN]   # stored with `remit secret set`

steps:
  - shell: echo "Hello, $INPUT_WHO. It is $(date +%A)." > greeting.txt
  - id: greeting
    tool: read_file
    with: {path: greeting.txt}
  - tool: echo
    with: {text: "The file says: ${{ steps.greeting.output }}"}
