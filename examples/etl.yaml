# Exports each tenant's orders of the day before, four tenants at a time, in a child job for each.
#   remit apply etl.yaml etl-tenant.yaml
#   remit retry JOB                                       exports only the tenants that failed
#   remit backfill etl --from 2026-03-01 --to 2026-03-07  makes up for a week
schedule: "0 4 * * *"
workspace: ./warehouse

# This binds the children too, whatever etl-tenant.yaml may come to say.
approval:
  network: [api.example.com]
  rules:
    - allow: http(GET https://api.example.com/tenants*)
    - allow: run_routine(etl-tenant)
    - allow: write_file(orders/*)

steps:
  - id: list
    tool: http
    with: {url: "https://api.example.com/tenants"}
  - run: etl-tenant
    for_each: ${{ filter(steps.list.json.tenants, .active) }}
    parallel: 4
    inputs:
      tenant: ${{ item.name }}
      day: ${{ (date(job.scheduled_at) - duration("24h")).Format("2006-01-02") }}
    retries: 1
    backoff: 30s
