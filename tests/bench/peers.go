package main

import (
	"context"
	"flag"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hibiken/asynq"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// Each side runs as many jobs at once as suits it.
// More than this slows asynq, while the other two gain from larger batches.
const asynqWorkers = 32

// defaultSlots is what a worker has unless it is told otherwise.
const defaultSlots = 16

var slots = flag.Int("slots", 2000, "jobs that Remit and River may run at once")

func (b *bench) startAsynq(config asynq.Config, handle func()) (client *asynq.Client, stop func()) {
	options := asynq.RedisClientOpt{Addr: b.redis.Addr}
	config.LogLevel = asynq.FatalLevel
	server := asynq.NewServer(options, config)
	must(server.Start(asynq.HandlerFunc(func(context.Context, *asynq.Task) error {
		handle()
		return nil
	})))
	client = asynq.NewClient(options)
	return client, func() {
		server.Shutdown()
		must(client.Close())
	}
}

var noop = asynq.NewTask("noop", []byte(`{"text":"x"}`))

// bareAsynq polls often, so that its idle second is not counted against it.
func (b *bench) bareAsynq() side {
	return side{"bare asynq", func() time.Duration {
		var done atomic.Int64
		config := asynq.Config{Concurrency: asynqWorkers, TaskCheckInterval: 5 * time.Millisecond}
		client, stop := b.startAsynq(config, func() { done.Add(1) })
		defer stop()
		began := time.Now()
		submitAll(func(int) { get(client.Enqueue(noop)) })
		await(func() bool { return done.Load() == int64(*jobs) })
		return time.Since(began)
	}}
}

type riverArgs struct {
	Text string `json:"text"`
}

func (riverArgs) Kind() string { return "noop" }

// tunedRiver fetches often and has many workers, as River's own benchmark does.
// Its jobs count once they are stored as completed.
func (b *bench) tunedRiver(name string, bulk bool) side {
	return side{name, func() time.Duration {
		pool := get(pgxpool.New(b.ctx, get(b.postgres.Database())+"&pool_max_conns=32"))
		defer pool.Close()
		driver := riverpgxv5.New(pool)
		get(get(rivermigrate.New(driver, nil)).Migrate(b.ctx, rivermigrate.DirectionUp, nil))
		var done atomic.Int64
		workers := river.NewWorkers()
		river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[riverArgs]) error {
			done.Add(1)
			return nil
		}))
		client := get(river.NewClient(driver, &river.Config{
			Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: *slots}}, Workers: workers,
			FetchCooldown: 2 * time.Millisecond, FetchPollInterval: 20 * time.Millisecond, Logger: quiet,
		}))
		must(client.Start(b.ctx))
		defer func() { must(client.Stop(b.ctx)) }()
		began := time.Now()
		if bulk {
			get(client.InsertManyFast(b.ctx, slices.Repeat([]river.InsertManyParams{{Args: riverArgs{"x"}}}, *jobs)))
		} else {
			submitAll(func(int) { get(client.Insert(b.ctx, riverArgs{"x"}, nil)) })
		}
		await(func() bool { return done.Load() >= int64(*jobs) })
		await(func() (ended bool) {
			const noneLeft = "SELECT NOT EXISTS (SELECT FROM river_job WHERE state IN ('available', 'running'))"
			must(pool.QueryRow(b.ctx, noneLeft).Scan(&ended))
			return ended
		})
		return time.Since(began)
	}}
}
