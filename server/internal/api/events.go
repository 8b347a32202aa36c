package api

import (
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
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/server/internal/service"
)

const (
	maxStreams = 256
	// recheck is how long a stream goes before it checks its token again.
	recheck = time.Second
	// readerPatience is how long a stream waits for a reader that has stopped reading.
	readerPatience = 30 * time.Second
)

type eventsRequest struct {
	ID jobctx.JobID `path:"id"`

	Cursor string `query:"cursor" default:"0.0" pattern:"^\\d{1,15}\\.\\d{1,15}$" doc:"The next of the page before."`

	Wait   bool `query:"wait" doc:"Wait up to five seconds for an event, if there is none yet."`
	Output bool `query:"output" doc:"Include call_output entries."`
}

type streamRequest struct {
	ID     jobctx.JobID `path:"id"`
	After  int64        `header:"Last-Event-ID" minimum:"0" doc:"The seq of the last event seen."`
	Output bool         `query:"output" doc:"Include call_output entries."`
}

func (a *API) eventRoutes() {
	handle(a, service.ReadEvents, "list-events", "GET /jobs/{id}/events", "Read a page of a job's events", a.events)
	handleRaw(a, service.ReadEvents, "stream-events", "GET /jobs/{id}/stream", "Follow a job's events until it ends",
		func(ctx context.Context, by service.Caller, in *streamRequest) (*huma.StreamResponse, error) {
			job, err := a.service.Job(ctx, by, in.ID)
			return &huma.StreamResponse{Body: func(ctx huma.Context) {
				r, w := humago.Unwrap(ctx)
				a.stream(w, r, by, job.ID, &resource.Cursor{Seq: in.After, Output: in.Output})
			}}, err
		}, option{media: "text/event-stream"})
}

// events gives a next cursor for as long as more may come.
func (a *API) events(ctx context.Context, by service.Caller, in *eventsRequest) (Page[jobctx.Event], error) {
	cursor := resource.Cursor{Output: in.Output}
	if _, err := fmt.Sscanf(in.Cursor, "%d.%d", &cursor.Seq, &cursor.Part); err != nil {
		return Page[jobctx.Event]{}, err
	}
	ctx, cancel := a.untilClosing(ctx)
	defer cancel()
	found, err := a.service.Events(ctx, by, in.ID, cursor, in.Wait)
	out := whole(found.Events)
	if found.Next != nil {
		out.Next = fmt.Sprintf("%d.%d", found.Next.Seq, found.Next.Part)
	}
	return out, err
}

// stream sends events until the job ends, the reader leaves, its token is revoked or the server stops.
func (a *API) stream(
	w http.ResponseWriter, r *http.Request, by service.Caller, id jobctx.JobID, cursor *resource.Cursor,
) {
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

	ctx, cancel := a.untilClosing(r.Context())
	defer cancel()
	checked := time.Now()
	// Whatever ends it early, the reader sees no job_end and connects again.
	for open := send(":\n\n"); open && cursor != nil; {
		page, err := a.service.Events(ctx, by, id, *cursor, true)
		if err == nil && time.Since(checked) > recheck {
			checked = time.Now()
			_, err = reply.TokenHolder(a.service, r)
		}
		// The comment tells proxies that a quiet stream lives.
		open = err == nil && (len(page.Events) > 0 || send(":\n\n"))
		for _, e := range page.Events {
			text, err := frame(e)
			open = open && err == nil && send(text)
		}
		cursor = page.Next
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
