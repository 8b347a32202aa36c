package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/hibiken/asynq"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/store"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/builtin"
	"github.com/remit-run/remit/worker"
)

var quiet = slog.New(slog.DiscardHandler)

// noopRoutine has a context of a usual size, which every job stores, carries and is judged by.
const noopRoutine = `
name: noop
approval:
  tools: [read_file]
  rules: [{allow: shell(go test *)}, {ask: shell(git push *)}]
steps: [{tool: echo, with: {text: x}}]
`

// startRemit runs a scheduler and a worker in this process, as the peers run.
func (b *bench) startRemit(
	slots int, data, db, redisURL, routine string, more ...tools.Tool,
) (s *scheduler.Scheduler, st *storage.Store, stop func()) {
	st = get(storage.Open(b.ctx, storage.Options{Data: data, URL: db}))
	s = get(scheduler.New((*store.Store)(st), scheduler.Options{Redis: redisURL, Log: quiet}))
	all := append(builtin.Tools(), more...)
	policy := tools.Policy{Approval: tools.OpenContext(all), Tools: all}
	w := get(worker.New((*store.Store)(st), worker.Options{Policy: policy, Redis: redisURL, Slots: slots, Log: quiet}))
	must(s.Apply(b.ctx, "bench", get(config.ParseRoutine([]byte(routine), "noop.yaml", nil))))
	ctx, cancel := context.WithCancel(b.ctx)
	var services sync.WaitGroup
	services.Go(func() { must(s.Run(ctx)) })
	services.Go(func() { must(w.Run(ctx)) })
	<-w.Ready()
	return s, st, func() {
		cancel()
		services.Wait()
		must(errors.Join(s.Close(), st.Close()))
	}
}

// remit counts a job once it is stored as succeeded.
func (b *bench) remit(name string, slots int, data, db func() string, redisURL string) side {
	return side{name, func() time.Duration {
		s, st, stop := b.startRemit(slots, data(), db(), redisURL, noopRoutine)
		defer stop()
		ids := make([]jobctx.JobID, *jobs)
		began := time.Now()
		submitAll(func(i int) { ids[i] = get(s.Trigger(b.ctx, "noop", scheduler.Request{})).ID })
		get(s.Wait(b.ctx, jobctx.Job{ID: slices.Max(ids)}))
		await(func() bool { return len(get(st.Tallies(b.ctx, time.Time{}))) == 0 })
		took := time.Since(began)
		slices.Sort(ids)
		submitted := make([]jobctx.Job, len(ids))
		for i, id := range ids {
			submitted[i].ID = id
		}
		for _, job := range get(s.Wait(b.ctx, submitted...)) {
			if job.State != jobctx.Succeeded {
				panic(fmt.Sprintf("job %s is %s", job.ID, job.State))
			}
		}
		return took
	}}
}

func onSQLite() string { return "" }

// defaults has the slots and the Redis that a user gets who sets nothing.
func (b *bench) defaults() {
	r := b.race(*jobs, b.bareAsynq(),
		b.remit("Remit, default settings", defaultSlots, b.folder, onSQLite, ""),
		b.remit("Remit, 16 slots and Redis", defaultSlots, b.folder, onSQLite, b.redis.URL),
		b.remit("Remit, 1,024 slots", 1024, b.folder, onSQLite, ""))
	ratio("default settings to bare asynq", r[1], r[0])
	ratio("16 slots and Redis to bare asynq", r[2], r[0])
	ratio("1,024 slots to bare asynq", r[3], r[0])
}

func (b *bench) sqlite() {
	r := b.race(*jobs, b.bareAsynq(),
		b.remit("Remit, SQLite and Redis", *slots, b.folder, onSQLite, b.redis.URL),
		b.remit("Remit, SQLite and the embedded Redis", *slots, b.folder, onSQLite, ""),
		b.batch("trigger --batch --wait, SQLite and Redis", onSQLite, b.redis.URL),
		b.batch("trigger --batch --wait, the embedded Redis", onSQLite, ""))
	ratio("Remit to bare asynq", r[1], r[0])
	ratio("trigger --batch --wait to bare asynq", r[3], r[0])
	ratio("embedded to real Redis", r[2], r[1])
	ratio("embedded to real Redis, trigger --batch --wait", r[4], r[3])
}

func (b *bench) onPostgres() {
	db := func() string { return get(b.postgres.Database()) }
	r := b.race(*jobs, b.bareAsynq(),
		b.tunedRiver("River, single inserts", false),
		b.tunedRiver("River, bulk insert", true),
		b.remit("Remit, PostgreSQL and Redis", *slots, b.folder, db, b.redis.URL),
		b.batch("trigger --batch --wait, PostgreSQL", db, b.redis.URL))
	ratio("Remit to bare asynq", r[3], r[0])
	ratio("Remit to River with single inserts", r[3], r[1])
	ratio("trigger --batch --wait to River's bulk insert", r[4], r[2])
}

// latency is from the start of a submission to the first call, on an idle system.
func (b *bench) latency() {
	called := make(chan time.Time)
	sample := func(submit func()) time.Duration {
		var took []time.Duration
		for range 31 {
			time.Sleep(rand.N(time.Second)) // to any point of asynq's polling
			began := time.Now()
			submit()
			took = append(took, (<-called).Sub(began))
		}
		return median(took)
	}
	client, stop := b.startAsynq(asynq.Config{}, func() { called <- time.Now() })
	peer := sample(func() { get(client.Enqueue(noop)) })
	stop()
	noteTime := func(context.Context, *tools.Call, struct{}) (string, error) {
		called <- time.Now()
		return "", nil
	}
	probe := get(tools.New(tools.Definition[struct{}]{Name: "probe", Run: noteTime}))
	const routine = "approval: {tools: [probe]}\nsteps: [{tool: probe}]"
	s, _, stop := b.startRemit(defaultSlots, b.folder(), "", b.redis.URL, routine, probe)
	defer stop()
	ours := sample(func() { get(s.Trigger(b.ctx, "noop", scheduler.Request{})) })
	span("default asynq, median", peer)
	span("Remit, median", ours)
	ratio("sooner", peer.Seconds(), ours.Seconds())
}
