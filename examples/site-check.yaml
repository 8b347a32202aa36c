# Checks a site's status page every five minutes, with a token that reaches this one URL alone.
# Store the token first:  remit secret set STATUS_TOKEN
schedule: "*/5 * * * *"
catchup: none

approval:
  network: [status.example.com]
  secrets: [STATUS_TOKEN]
  rules:
    - allow: http(GET https://status.example.com/health)
    - allow: shell(grep *)

steps:
  - id: page
    tool: http
    with:
      url: https://status.example.com/health
      headers: {Authorization: "Bearer ${{ secrets.STATUS_TOKEN }}"}
    retries: 2
  - shell: grep -w healthy
    stdin: ${{ steps.page.output }}
