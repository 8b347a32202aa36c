package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// retryPause is how long a follower leaves a server that does not answer alone.
const retryPause = time.Second

// Events passes a job's events so far to see, from a cursor on, and moves the cursor past them.
func (c *Client) Events(ctx context.Context, id jobctx.JobID, cursor *Cursor, see func(jobctx.Event) error) error {
	return c.read(ctx, id, cursor, false, see)
}

// Follow passes a job's events to see as they happen, from a cursor on, until the job ends, ctx ends or see fails.
// It moves the cursor, if there is one. It outlasts a restart of the server, and an outage of its database.
func (c *Client) Follow(ctx context.Context, id jobctx.JobID, cursor *Cursor, see func(jobctx.Event) error) error {
	return c.read(ctx, id, cursor, true, see)
}

func (c *Client) read(
	ctx context.Context, id jobctx.JobID, cursor *Cursor, follow bool, see func(jobctx.Event) error,
) error {
	cursor = cmp.Or(cursor, &Cursor{})
	r := get("jobs", string(id), "events").flag("output", cursor.Output).flag("wait", follow)
	for first := true; ; first = false {
		next := r.with("cursor", fmt.Sprintf("%d.%d", cursor.Seq, cursor.Part))
		p, err := patiently[page[jobctx.Event]](ctx, c, next, follow, !first)
		if err != nil {
			return err
		}
		for _, e := range p.Items {
			if err := see(e); err != nil {
				return err
			}
			if e.Type == jobctx.CallOutput {
				cursor.Part++
			} else {
				cursor.Seq, cursor.Part = e.Seq, 0
			}
		}
		if p.Next == "" || len(p.Items) == 0 && !follow {
			return nil
		}
		if _, err := fmt.Sscanf(p.Next, "%d.%d", &cursor.Seq, &cursor.Part); err != nil {
			return fmt.Errorf("read the cursor %q: %w", p.Next, err)
		}
	}
}

// patiently makes a request that changes nothing. With retry, it makes it again for as long as the server says
// that this is worth it or, if the server has been reached before, for as long as it is away.
func patiently[T any](ctx context.Context, c *Client, r request, retry, reached bool) (T, error) {
	for logged := false; ; logged = true {
		answer, err := call[T](ctx, c, r)
		pause := time.Duration(0)
		if refused, ok := errors.AsType[*Error](err); ok {
			pause = refused.RetryAfter
		} else if _, away := errors.AsType[unreachable](err); away && reached {
			pause = retryPause
		}
		if !retry || pause == 0 {
			return answer, err
		}
		if !logged {
			cmp.Or(c.Log, slog.Default()).Warn("cannot follow the job; trying again", "error", err)
		}
		if err := sleep(ctx, pause); err != nil {
			return answer, err
		}
	}
}
