// Package queue carries envelopes through asynq, on a real or an embedded Redis.
// It promises little: an envelope may be lost, repeated or forged on the way, and
// the database's claim and the reconciler make up for that.
package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/remit-run/remit/internal/resource"
)

// A Subqueue names one asynq queue of an installation.
type Subqueue = resource.Subqueue

// TaskType is the asynq type of a task whose payload is envelopes, one on each line.
const TaskType = "remit:jobs"

// A task is kept small enough that handing its remainder back is cheap.
const (
	maxTaskEnvelopes = 256
	maxTaskBytes     = 256 << 10
	// gather is the pause after a task has been posted, in which the envelopes of a burst collect for the next.
	gather      = 2 * time.Millisecond
	taskTimeout = 24 * time.Hour
)

// A Queue is a connection to an installation's subqueues.
type Queue struct {
	options  redis.Options
	prefix   string
	embedded *embedded // nil on a real Redis
	redis    *redis.Client
	client   *asynq.Client

	mu      sync.Mutex
	waiting map[Subqueue][][]byte
	sending sync.WaitGroup
	sender  bool
}

var quiet sync.Once

// Open connects to the Redis at a URL, lazily. With no URL it uses one in memory,
// which all queues of that installation in this process share.
func Open(address, installation string) (*Queue, error) {
	quiet.Do(logging.Disable) // errors come back to callers, who log them once
	q := &Queue{prefix: "remit/" + installation + "/", waiting: map[Subqueue][][]byte{}}
	if address == "" {
		q.embedded = share(installation)
		q.options = redis.Options{Dialer: q.embedded.dial, Protocol: 2, DisableIdentity: true}
	} else {
		options, err := redis.ParseURL(address) // unlike asynq's parser, it keeps the ACL user
		if bad, ok := errors.AsType[*url.Error](err); ok {
			err = bad.Err // without the URL, which may hold a password
		}
		if err != nil {
			return nil, fmt.Errorf("--redis: %w; write redis://[USER:PASSWORD@]HOST:PORT[/DB], or rediss:// for TLS",
				err)
		}
		q.options = *options
		q.options.MaxRetries, q.options.DialerRetries = 1, 1 // the reconciler is the retry
	}
	q.redis = q.connect()
	q.client = asynq.NewClientFromRedisClient(q.redis)
	return q, nil
}

func (q *Queue) connect() *redis.Client {
	options := q.options
	return redis.NewClient(&options)
}

// Close sends what is waiting and disconnects.
func (q *Queue) Close() error {
	q.sending.Wait()
	err := q.redis.Close()
	if q.embedded != nil {
		q.embedded.release()
	}
	return err
}

// probe does what sending a job does: it runs a script, writes a key and publishes.
var probe = redis.NewScript(`
redis.call("SET", KEYS[1], "", "PX", 1000)
return redis.call("PUBLISH", KEYS[1], "")`)

// Ping reports whether Redis answers and takes writes.
// A replica, a full one and a narrow ACL all answer, but take none.
func (q *Queue) Ping(ctx context.Context) error {
	if err := q.redis.Ping(ctx).Err(); err != nil {
		return fmt.Errorf("reach Redis (check --redis): %w", err)
	}
	if q.embedded != nil {
		return nil
	}
	if err := probe.Run(ctx, q.redis, []string{q.prefix + "probe"}).Err(); err != nil {
		return fmt.Errorf("write to Redis (it must be a primary with free memory, and let this user write): %w", err)
	}
	return nil
}

// Reaches reports whether an envelope sent to a subqueue can get to a worker. An
// embedded Redis reaches only the workers of this process.
func (q *Queue) Reaches(subqueue Subqueue) bool {
	return q.embedded == nil || q.embedded.serves(subqueue)
}

// Name returns the subqueue's asynq queue.
func (q *Queue) Name(subqueue Subqueue) string { return q.prefix + string(subqueue) }

func (q *Queue) pendingKey(subqueue Subqueue) string {
	return "asynq:{" + q.Name(subqueue) + "}:pending"
}

func (q *Queue) wakeChannel(subqueue Subqueue) string { return q.Name(subqueue) + ":wake" }

// Post sends an envelope soon, sharing a task with others that are waiting. It
// does not wait for Redis, and drops the envelope if that fails.
func (q *Queue) Post(subqueue Subqueue, envelope []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting[subqueue] = append(q.waiting[subqueue], envelope)
	if !q.sender {
		q.sender = true
		q.sending.Go(q.drain)
	}
}

func (q *Queue) drain() {
	for {
		q.mu.Lock()
		batch := q.waiting
		q.sender = len(batch) > 0
		if !q.sender {
			q.mu.Unlock()
			return
		}
		q.waiting = map[Subqueue][][]byte{}
		q.mu.Unlock()
		for subqueue, envelopes := range batch {
			// the reconciler finds what is missing, and reports a dead Redis
			_ = q.Send(context.Background(), subqueue, envelopes)
		}
		time.Sleep(gather)
	}
}

// Send puts envelopes at the back of a subqueue.
func (q *Queue) Send(ctx context.Context, subqueue Subqueue, envelopes [][]byte) error {
	share := q.share(ctx, subqueue, len(envelopes))
	for len(envelopes) > 0 {
		n, size := 1, len(envelopes[0])
		for ; n < min(len(envelopes), share) && size+len(envelopes[n]) <= maxTaskBytes; n++ {
			size += len(envelopes[n])
		}
		if _, err := q.enqueue(ctx, subqueue, envelopes[:n]); err != nil {
			return err
		}
		if err := q.redis.Publish(ctx, q.wakeChannel(subqueue), "").Err(); err != nil {
			return fmt.Errorf("wake workers: %w", err)
		}
		envelopes = envelopes[n:]
	}
	return nil
}

// share returns how many of some envelopes go in one task, so that each worker of the subqueue can have one.
func (q *Queue) share(ctx context.Context, subqueue Subqueue, envelopes int) int {
	workers := 1
	if envelopes > 1 && q.embedded == nil {
		channel := q.wakeChannel(subqueue)
		workers = max(1, int(q.redis.PubSubNumSub(ctx, channel).Val()[channel])) // after an error, sending fails too
	}
	return min(maxTaskEnvelopes, (envelopes+workers-1)/workers)
}

func (q *Queue) enqueue(ctx context.Context, subqueue Subqueue, envelopes [][]byte) (id string, err error) {
	task := asynq.NewTask(TaskType, bytes.Join(envelopes, []byte("\n")), asynq.Queue(q.Name(subqueue)),
		asynq.MaxRetry(0),
		asynq.Timeout(taskTimeout))
	var info *asynq.TaskInfo
	if q.embedded != nil {
		info, err = q.client.EnqueueContext(ctx, task, asynq.TaskID(q.embedded.taskID()))
	}
	if q.embedded == nil || errors.Is(err, asynq.ErrTaskIDConflict) {
		info, err = q.client.EnqueueContext(ctx, task)
	}
	if err != nil {
		return "", fmt.Errorf("dispatch to Redis: %w", err)
	}
	return info.ID, nil
}

// toFront moves a task that has just been enqueued to where asynq takes the next from.
var toFront = redis.NewScript(`
if redis.call("LREM", KEYS[1], 1, ARGV[1]) > 0 then redis.call("RPUSH", KEYS[1], ARGV[1]) end
return redis.call("PUBLISH", ARGV[2], "")`)

// giveBack puts the unclaimed part of a task at the front of its subqueue.
func (q *Queue) giveBack(ctx context.Context, name string, envelopes [][]byte) error {
	subqueue := Subqueue(strings.TrimPrefix(name, q.prefix))
	id, err := q.enqueue(ctx, subqueue, envelopes)
	if err != nil {
		return err
	}
	return toFront.Run(ctx, q.redis, []string{q.pendingKey(subqueue)}, id, q.wakeChannel(subqueue)).Err()
}

// Empty reports whether no task waits in a subqueue.
func (q *Queue) Empty(ctx context.Context, subqueue Subqueue) (bool, error) {
	n, err := q.redis.LLen(ctx, q.pendingKey(subqueue)).Result()
	return n == 0, err
}

// Wiped reports whether Redis has lost its data since anyone last asked.
func (q *Queue) Wiped(ctx context.Context) (bool, error) {
	return q.redis.SetNX(ctx, q.prefix+"intact", "", 0).Result()
}

// Turn reports whether it is this caller's turn to refill a subqueue. One caller gets it in each period.
func (q *Queue) Turn(ctx context.Context, subqueue Subqueue, period time.Duration) (bool, error) {
	if q.embedded != nil {
		return true, nil
	}
	return q.redis.SetNX(ctx, q.Name(subqueue)+":refill", "", period).Result()
}
