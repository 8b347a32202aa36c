package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/reply"
)

const (
	maxStreams = 256
	// beat is how often a stream checks its token again, and tells proxies that it lives.
	beat = 5 * time.Second
	// readerPatience is how long a stream waits for a reader that has stopped reading.
	readerPatience = 30 * time.Second
)

type eventsRequest struct {
	ID     jobctx.JobID `path:"id"`
	Cursor string       `query:"cursor" default:"0.0" pattern:"^\\d{1,15}\\.\\d{1,15}$" doc:"The next of the page before."`
	Output bool         `query:"output" doc:"Include call_output entries."`
}

type streamRequest struct {
	ID     jobctx.JobID `path:"id"`
	After  int64        `header:"Last-Event-ID" minimum:"0" doc:"The seq of the last event seen."`
	Output bool         `query:"output" doc:"Include call_output entries."`
}

func (a *API) eventRoutes() {
	handle(a, route{id: "list-events", pattern: "GET /jobs/{id}/events", scope: resource.ScopeRead, summary: "Read a page of a job's events"}, a.events)
	handle(a, route{id: "stream-events", pattern: "GET /jobs/{id}/stream", scope: resource.ScopeRead, media: "text/event-stream", summary: "Follow a job's events until it ends"},
		func(ctx context.Context, _ routines.Caller, in *streamRequest) (*huma.StreamResponse, error) {
			job, err := a.desk.Store.Job(ctx, in.ID)
			return &huma.StreamResponse{Body: func(ctx huma.Context) {
				r, w := humago.Unwrap(ctx)
				a.stream(w, r, job.ID, resource.Cursor{Seq: in.After, Output: in.Output})
			}}, err
		})
}

// events gives a next cursor for as long as more may come.
func (a *API) events(ctx context.Context, _ routines.Caller, in *eventsRequest) (*answer[page[jobctx.Event]], error) {
	job, err := a.desk.Store.Job(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	cursor := resource.Cursor{Output: in.Output}
	if _, err := fmt.Sscanf(in.Cursor, "%d.%d", &cursor.Seq, &cursor.Part); err != nil {
		return nil, err
	}
	events, err := a.desk.Store.Events(ctx, job.ID, &cursor)
	out := whole(events)
	ended := job.State.Ended()
	if len(events) > 0 {
		ended = events[len(events)-1].Type == jobctx.JobEnd
	}
	if !ended {
		out.Next = fmt.Sprintf("%d.%d", cursor.Seq, cursor.Part)
	}
	return ok(out, err)
}

// stream sends events until the job ends, the reader leaves, its token is revoked or the server stops.
func (a *API) stream(w http.ResponseWriter, r *http.Request, id jobctx.JobID, cursor resource.Cursor) {
	select {
	case a.streams <- struct{}{}:
		defer func() { <-a.streams }()
	default:
		reply.Refuse(http.StatusTooManyRequests, "the limit of %d open streams is reached", maxStreams).Write(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	control := http.NewResponseController(w)
	send := func(text string) bool {
		if control.SetWriteDeadline(time.Now().Add(readerPatience)) != nil {
			return false
		}
		_, err := io.WriteString(w, text)
		return err == nil && control.Flush() == nil
	}

	ctx, stop := context.WithCancel(r.Context())
	frames := make(chan string)
	defer func() {
		stop()
		for range frames { // until the follower has ended
		}
	}()
	go func() {
		defer close(frames)
		// Whatever ends it, the reader sees no job_end and connects again.
		_ = a.desk.Store.Follow(ctx, id, &cursor, func(e jobctx.Event) error {
			text, err := frame(e)
			if err == nil {
				frames <- text
			}
			return cmp.Or(err, ctx.Err())
		})
	}()
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for open := send(":\n\n"); open; {
		select {
		case text, more := <-frames:
			open = more && send(text)
		case <-ticker.C:
			_, err := a.desk.Bearer(w, r)
			open = err == nil && send(":\n\n")
		case <-a.closing:
			return
		}
	}
}

// frame writes a server-sent event. Output has no seq of its own, and so no id.
func frame(e jobctx.Event) (string, error) {
	data, err := json.Marshal(e)
	text := "event: " + string(e.Type) + "\ndata: " + string(data) + "\n\n"
	if e.Type != jobctx.CallOutput {
		text = "id: " + strconv.FormatInt(e.Seq, 10) + "\n" + text
	}
	return text, err
}
