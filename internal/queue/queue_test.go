package queue

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/testkit"
)

// consume starts a consumer that takes one envelope of each task, when let.
func consume(t *testing.T, q *Queue, subqueues ...Subqueue) <-chan string {
	taken := make(chan string)
	ctx, stop := context.WithCancel(t.Context())
	done, ready := make(chan error), make(chan struct{})
	go func() {
		done <- q.Consume(ctx, Consumer{
			Subqueues: subqueues, Room: func(context.Context) {}, Log: slog.New(slog.DiscardHandler), Ready: func() { close(ready) },
			Take: func(ctx context.Context, envelopes [][]byte) [][]byte {
				select {
				case taken <- string(envelopes[0]):
				case <-ctx.Done():
				}
				return envelopes[1:]
			},
		})
	}()
	<-ready
	t.Cleanup(func() {
		stop()
		if err := errors.Join(<-done, q.Close()); err != nil {
			t.Error(err)
		}
	})
	return taken
}

func open(t *testing.T, url string) *Queue {
	q, err := Open(url, t.Name())
	if err != nil {
		t.Fatal(err)
	}
	return q
}

func TestUrgentSubqueuesAndRemaindersComeFirst(t *testing.T) {
	for name, url := range map[string]func(*testing.T) string{
		"embedded": func(*testing.T) string { return "" }, "redis": func(t *testing.T) string { return testkit.Redis(t).URL },
	} {
		t.Run(name, func(t *testing.T) {
			q := open(t, url(t))
			for _, task := range [][2]string{{"slow", "b c d"}, {"slow", "e"}, {"urgent", "a"}} {
				if err := q.Send(t.Context(), Subqueue(task[0]), bytes.Fields([]byte(task[1]))); err != nil {
					t.Fatal(err)
				}
			}
			taken := consume(t, q, "urgent", "slow")
			if got := <-taken + <-taken + <-taken + <-taken + <-taken; got != "abcde" {
				t.Errorf("order: %s", got)
			}
		})
	}
}

// This fails if asynq's dequeue script changes so that the hook no longer knows it.
func TestAnIdleConsumerWaitsAndIsWoken(t *testing.T) {
	q := open(t, "")
	taken := consume(t, q, "urgent", "slow")
	testkit.Await(t, "Redis to fall quiet", func() bool {
		before := q.embedded.server.CommandCount()
		time.Sleep(100 * time.Millisecond)
		return before > 0 && q.embedded.server.CommandCount() == before
	})
	q.Post("slow", []byte("x")) // an embedded Redis is polled only hourly
	select {
	case <-taken:
	case <-time.After(time.Minute):
		t.Fatal("the consumer was not woken")
	}
	if q.Reaches("other") || !q.Reaches("slow") {
		t.Error("an embedded Redis reaches exactly the subqueues that are consumed")
	}
}

func TestABadURLIsNotEchoed(t *testing.T) {
	if _, err := Open("redis://u:hunter2@host:port", "x"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("error: %v", err)
	}
}
