version: "2"

linters:
  default: standard
  enable: [depguard, errorlint, exhaustive, nolintlint]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    # Imports point down this list, never up:
    # cmd, server, config, scheduler, worker, builder, tools, store, internal/queue, jobctx.
    depguard:
      rules:
        commands:
          list-mode: lax
          files: ["${base-path}/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/remit-run/remit/internal/storage, desc: a command goes through package client}
            - {pkg: github.com/remit-run/remit/internal/review, desc: a command goes through package client}
        adapters:
          list-mode: lax
          files: ["${base-path}/server/internal/{api,pages,hooks,slackapp,reply}/**", "!$test"]
          deny:
            - {pkg: github.com/remit-run/remit/internal/storage, desc: an adapter goes through the service}
            - {pkg: github.com/remit-run/remit/scheduler, desc: an adapter goes through the service}
        server:
          list-mode: lax
          files: ["${base-path}/server/**", "!$test"]
          deny:
            - {pkg: github.com/remit-run/remit/cmd, desc: imports point down}
        config:
          list-mode: lax
          files: ["${base-path}/config/**", "!$test"]
          deny:
            - {pkg: github.com/remit-run/remit/cmd, desc: imports point down}
            - {pkg: github.com/remit-run/remit/server, desc: imports point down}
        scheduler:
          list-mode: lax
          files: ["${base-path}/scheduler/**", "!$test"]
          deny:
            - {pkg: github.com/remit-run/remit/cmd, desc: imports point down}
            - {pkg: github.com/remit-run/remit/server, desc: imports point down}
            - {pkg: github.com/remit-run/remit/config, desc: imports point down}
            - {pkg: github.com/remit-run/remit/worker, desc: imports point down}
        worker:
          list-mode: lax
          files: ["${base-path}/worker/**", "!$test"]
          deny:
            - {pkg: github.com/remit-run/remit/cmd, desc: imports point down}
            - {pkg: github.com/remit-run/remit/server, desc: imports point down}
            - {pkg: github.com/remit-run/remit/config, desc: imports point down}
            - {pkg: github.com/remit-run/remit/scheduler, desc: imports point down}
        builder:
          list-mode: lax
          files: ["${base-path}/builder/**", "!$test"]
          deny:
            - {pkg: github.com/remit-run/remit/cmd, desc: imports point down}
            - {pkg: github.com/remit-run/remit/server, desc: imports point down}
            - {pkg: github.com/remit-run/remit/config, desc: imports point down}
            - {pkg: github.com/remit-run/remit/scheduler, desc: imports point down}
            - {pkg: github.com/remit-run/remit/worker, desc: imports point down}
        tools:
          list-mode: lax
          files: ["${base-path}/tools/**", "!$test"]
          deny:
            - {pkg: github.com/remit-run/remit/cmd, desc: imports point down}
            - {pkg: github.com/remit-run/remit/server, desc: imports point down}
            - {pkg: github.com/remit-run/remit/config, desc: imports point down}
            - {pkg: github.com/remit-run/remit/scheduler, desc: imports point down}
            - {pkg: github.com/remit-run/remit/worker, desc: imports point down}
            - {pkg: github.com/remit-run/remit/builder, desc: imports point down}
        store:
          list-mode: lax
          files: ["${base-path}/store/**", "${base-path}/internal/storage/**", "!$test"]
          deny:
            - {pkg: github.com/remit-run/remit/cmd, desc: imports point down}
            - {pkg: github.com/remit-run/remit/server, desc: imports point down}
            - {pkg: github.com/remit-run/remit/config, desc: imports point down}
            - {pkg: github.com/remit-run/remit/scheduler, desc: imports point down}
            - {pkg: github.com/remit-run/remit/worker, desc: imports point down}
            - {pkg: github.com/remit-run/remit/builder, desc: imports point down}
            - {pkg: github.com/remit-run/remit/tools, desc: imports point down}
        queue:
          list-mode: lax
          files: ["${base-path}/internal/queue/**", "!$test"]
          deny:
            - {pkg: github.com/remit-run/remit/cmd, desc: imports point down}
            - {pkg: github.com/remit-run/remit/server, desc: imports point down}
            - {pkg: github.com/remit-run/remit/config, desc: imports point down}
            - {pkg: github.com/remit-run/remit/scheduler, desc: imports point down}
            - {pkg: github.com/remit-run/remit/worker, desc: imports point down}
            - {pkg: github.com/remit-run/remit/builder, desc: imports point down}
            - {pkg: github.com/remit-run/remit/tools, desc: imports point down}
            - {pkg: github.com/remit-run/remit/store, desc: imports point down}
            - {pkg: github.com/remit-run/remit/internal/storage, desc: imports point down}
        jobctx:
          list-mode: lax
          files: ["${base-path}/jobctx/**", "!$test"]
          deny:
            - {pkg: github.com/remit-run/remit/cmd, desc: imports point down}
            - {pkg: github.com/remit-run/remit/server, desc: imports point down}
            - {pkg: github.com/remit-run/remit/config, desc: imports point down}
            - {pkg: github.com/remit-run/remit/scheduler, desc: imports point down}
            - {pkg: github.com/remit-run/remit/worker, desc: imports point down}
            - {pkg: github.com/remit-run/remit/builder, desc: imports point down}
            - {pkg: github.com/remit-run/remit/tools, desc: imports point down}
            - {pkg: github.com/remit-run/remit/store, desc: imports point down}
            - {pkg: github.com/remit-run/remit/internal/queue, desc: imports point down}
        leaves:
          list-mode: lax
          files:
            - "${base-path}/internal/**"
            - "!${base-path}/internal/{lint,dryrun}/**" # they read routines and decide calls, for commands and server
            - "!${base-path}/internal/journal/**" # it stands between the gate and the tools that resume
            - "!$test"
          deny:
            - {pkg: github.com/remit-run/remit/cmd, desc: imports point down}
            - {pkg: github.com/remit-run/remit/server, desc: imports point down}
            - {pkg: github.com/remit-run/remit/config, desc: imports point down}
            - {pkg: github.com/remit-run/remit/scheduler, desc: imports point down}
            - {pkg: github.com/remit-run/remit/worker, desc: imports point down}
            - {pkg: github.com/remit-run/remit/builder, desc: imports point down}
            - {pkg: github.com/remit-run/remit/tools, desc: imports point down}
            - {pkg: github.com/remit-run/remit/store, desc: imports point down}
        pure:
          list-mode: lax
          files: ["${base-path}/jobctx/**", "!$test"]
          allow: [github.com/remit-run/remit/internal/fspath]
          deny:
            - {pkg: github.com/remit-run/remit/internal, desc: jobctx is pure}
            - {pkg: os, desc: jobctx is pure}
            - {pkg: net/http, desc: jobctx is pure}
        no-gate-of-their-own:
          list-mode: lax
          files: ["${base-path}/tools/builtin/**", "${base-path}/tools/agent/**", "${base-path}/tools/mcp/**", "${base-path}/builder/**", "!$test"]
          deny:
            - {pkg: github.com/remit-run/remit/store, desc: a lease would let a tool make a gate}
            - {pkg: github.com/remit-run/remit/internal/storage, desc: a lease would let a tool make a gate}
            - {pkg: github.com/remit-run/remit/internal/execution, desc: a lease would let a tool make a gate}
        # The shared packages are listed too, so that no database comes in by way of one.
        no-database:
          list-mode: lax
          files:
            - ${base-path}/tools/**
            - ${base-path}/builder/**
            - ${base-path}/config/**
            - ${base-path}/jobctx/**
            - ${base-path}/client/**
            - ${base-path}/internal/**
            - "!${base-path}/internal/storage/**"
            - "!${base-path}/internal/review/**"
            - "!${base-path}/internal/dryrun/**"
            - "!${base-path}/internal/routines/**"
            - "!${base-path}/internal/testkit/**"
            - "!$test"
          deny:
            - {pkg: github.com/remit-run/remit/store, desc: it links the databases}
            - {pkg: github.com/remit-run/remit/internal/storage, desc: it links the databases}
            - {pkg: github.com/remit-run/remit/internal/review, desc: it links the databases}
            - {pkg: github.com/remit-run/remit/internal/routines, desc: it links the databases}
            - {pkg: github.com/remit-run/remit/scheduler, desc: it links the databases}
            - {pkg: github.com/remit-run/remit/server, desc: it links the databases}
            - {pkg: github.com/remit-run/remit/worker, desc: it links the databases}
            - {pkg: gorm.io, desc: only internal/storage knows the database}
            - {pkg: github.com/jackc, desc: only internal/storage knows the database}
            - {pkg: github.com/mattn/go-sqlite3, desc: only internal/storage knows the database}
        asynq:
          list-mode: lax
          files: ["$all", "!${base-path}/internal/**", "!${base-path}/tests/**", "!$test"]
          deny:
            - {pkg: github.com/hibiken/asynq, desc: only internal/queue knows the queue}
            - {pkg: github.com/redis/go-redis, desc: only internal/queue knows the queue}
        model-clients:
          list-mode: lax
          files: ["$all", "!${base-path}/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/remit-run/remit/tools/agent/anthropic, desc: a program chooses its own models}
            - {pkg: github.com/remit-run/remit/tools/agent/openai, desc: a program chooses its own models}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
