# Exports one tenant's orders of one day. etl.yaml starts it.
workspace: ./warehouse
inputs: {tenant: "", day: ""}

approval:
  network: [api.example.com]
  rules:
    - allow: http(GET https://api.example.com/tenants/*)
    - allow: write_file(orders/*)

steps:
  - id: fetch
    tool: http
    with: {url: "https://api.example.com/tenants/${{ inputs.tenant }}/orders?day=${{ inputs.day }}"}
  - tool: write_file
    with:
      path: orders/${{ inputs.day }}/${{ inputs.tenant }}.json
      content: ${{ steps.fetch.json }}    # a response that is not JSON fails here
