package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/remit-run/remit/internal/wakeup"
)

const (
	// idlePoll bounds the wait for a wake-up, which Redis does not promise to deliver.
	idlePoll     = time.Second
	errorBackoff = 200 * time.Millisecond
	// asynq's own timers have nothing to do here, because the database keeps all of ours.
	rarely = time.Hour
)

// A Consumer takes envelopes from subqueues.
type Consumer struct {
	// Subqueues are in order of urgency.
	Subqueues []Subqueue
	// Room blocks until the consumer could start a job, or ctx ends. No task is taken from Redis before.
	Room func(ctx context.Context)
	// Take is given one task's envelopes, and returns those that others should have.
	Take func(ctx context.Context, envelopes [][]byte) (rest [][]byte)
	// Ready, if set, is called once envelopes can reach the consumer.
	Ready func()
	Log   *slog.Logger
}

// Consume feeds a consumer until ctx ends, and outlasts Redis's outages.
func (q *Queue) Consume(ctx context.Context, c Consumer) error {
	if q.embedded != nil {
		q.embedded.count(c.Subqueues, 1)
		defer q.embedded.count(c.Subqueues, -1)
	}
	client := q.connect()
	w := &waiter{
		ctx: ctx, room: c.Room, wake: make(chan struct{}, 1), poll: idlePoll,
		first: q.pendingKey(c.Subqueues[0]), last: q.pendingKey(c.Subqueues[len(c.Subqueues)-1]),
	}
	if q.embedded != nil {
		w.poll, w.exists = rarely, q.embedded.server.Exists // no message is lost in memory
	}
	client.AddHook(w)
	priorities := map[string]int{}
	var channels []string
	for i, subqueue := range c.Subqueues {
		priorities[q.Name(subqueue)], channels = len(c.Subqueues)-i, append(channels, q.wakeChannel(subqueue))
	}
	wakeups := q.redis.Subscribe(ctx, channels...)
	var listening sync.WaitGroup
	listening.Go(func() { w.listen(wakeups) })

	server := asynq.NewServerFromRedisClient(client, asynq.Config{
		Concurrency: 1, Queues: priorities, StrictPriority: true, TaskCheckInterval: time.Nanosecond,
		DelayedTaskCheckInterval: rarely, JanitorInterval: rarely, Logger: asynqLog{c.Log}, LogLevel: asynq.ErrorLevel,
	})
	var taking sync.Mutex // asynq does not wait for a handler whose task it gives up on
	err := server.Start(asynq.HandlerFunc(func(taskCtx context.Context, task *asynq.Task) error {
		taking.Lock()
		defer taking.Unlock()
		rest := c.Take(ctx, bytes.Split(task.Payload(), []byte("\n")))
		if name, ok := asynq.GetQueueName(taskCtx); ok && len(rest) > 0 {
			if err := q.giveBack(taskCtx, name, rest); err != nil {
				c.Log.Debug("envelopes are left to the reconciler", "error", err)
			}
		}
		return nil
	}))
	if err == nil {
		if c.Ready != nil {
			c.Ready()
		}
		<-ctx.Done()
		server.Shutdown()
	}
	taking.Lock()
	defer taking.Unlock()
	err = errors.Join(err, wakeups.Close(), client.Close())
	listening.Wait()
	return err
}

// A waiter is a go-redis hook that turns asynq's polling into waiting. It knows
// asynq's dequeue script by its keys, so it depends on asynq's pinned version.
type waiter struct {
	ctx  context.Context
	room func(context.Context)
	wake chan struct{}
	poll time.Duration
	// exists, if set, spares an empty subqueue the script, for which the embedded Redis starts a whole interpreter.
	exists      func(key string) bool
	first, last string // the pending lists that asynq tries first and last
}

// listen also wakes on each subscription, since a message may have been missed before it.
func (w *waiter) listen(wakeups *redis.PubSub) {
	for range wakeups.ChannelWithSubscriptions(redis.WithChannelHealthCheckInterval(time.Minute)) {
		wakeup.Send(w.wake)
	}
}

func (w *waiter) DialHook(next redis.DialHook) redis.DialHook { return next }

func (w *waiter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (w *waiter) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		key, dequeues := dequeueKey(cmd)
		if !dequeues {
			return next(ctx, cmd)
		}
		if key == w.first {
			w.room(w.ctx)
		}
		if w.ctx.Err() != nil {
			time.Sleep(time.Millisecond) // asynq spins until its shutdown reaches it
			return redis.Nil
		}
		var err error = redis.Nil
		if w.exists == nil || w.exists(key) {
			err = next(ctx, cmd)
		}
		switch {
		case err == nil || redis.HasErrorPrefix(err, "NOSCRIPT"):
		case !errors.Is(err, redis.Nil):
			wakeup.Sleep(w.ctx, errorBackoff)
			if key != w.last && redis.HasErrorPrefix(err, "") {
				return redis.Nil // Redis answered, so only this subqueue is broken, and the next may be sound
			}
		case key == w.last:
			wakeup.Await(w.ctx, w.poll, w.wake)
		}
		return err
	}
}

// dequeueKey returns the pending list of a dequeue script: EVAL[SHA] script 4 pending paused active lease ….
func dequeueKey(cmd redis.Cmder) (string, bool) {
	args := cmd.Args()
	if name := cmd.Name(); name != "evalsha" && name != "eval" || len(args) < 7 {
		return "", false
	}
	pending, _ := args[3].(string)
	paused, _ := args[4].(string)
	return pending, strings.HasSuffix(pending, ":pending") && strings.HasSuffix(paused, ":paused")
}

// asynqLog passes asynq's errors on at debug level: the reconciler reports a dead Redis once, and
// not every few seconds.
type asynqLog struct{ log *slog.Logger }

func (l asynqLog) Debug(args ...any) { l.log.Debug("asynq: " + fmt.Sprint(args...)) }
func (l asynqLog) Info(args ...any)  { l.Debug(args...) }
func (l asynqLog) Warn(args ...any)  { l.Debug(args...) }
func (l asynqLog) Error(args ...any) { l.Debug(args...) }
func (l asynqLog) Fatal(args ...any) { l.log.Error("asynq: " + fmt.Sprint(args...)) }
