package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// withdrawEvery is how often the ask of a call that its client has cancelled is looked for.
const withdrawEvery = 100 * time.Millisecond

// ErrAbandoned reports a client that went away while one of its calls was under way.
var ErrAbandoned = errors.New("the client went away in the middle of a call")

// A Relay passes one client's calls through the gate of one job, whose step is the relay's Tool.
// The job must run in this process, which alone knows the calls that a resumed step has to replay.
type Relay struct {
	offer    sync.Once
	offered  chan []tools.Info
	incoming chan *relayed
	finished chan struct{} // closed once the client has left in good order
	underWay atomic.Int32

	// made has the calls that have reached the gate, in order. Only the tool uses it.
	made []*relayed
}

// A relayed call is one of the client's.
type relayed struct {
	tools.Request
	// wanted ends if the client cancels the call before it is answered.
	wanted context.Context
	result tools.Result
	done   chan struct{}
}

// NewRelay returns a relay for one connection.
func NewRelay() *Relay {
	return &Relay{offered: make(chan []tools.Info, 1), incoming: make(chan *relayed), finished: make(chan struct{})}
}

// Tool returns the tool that stands for the connection in its job. It adds nothing to what the job may do.
func (r *Relay) Tool() (tools.Tool, error) {
	return tools.New(tools.Definition[struct{}]{
		Name: relayTool, Description: "Makes the calls of an MCP client.", Requirement: jobctx.Never,
		Timeout: tools.JobTimeout, Recovery: tools.Resumes, Layer: "mcp",
		SubTools: &jobctx.Context{Rules: []jobctx.Rule{{Action: jobctx.Deny, Tool: relayTool}}},
		Run: func(ctx context.Context, call *tools.Call, _ struct{}) (string, error) {
			return r.run(ctx, call.Gate())
		},
	})
}

const relayTool jobctx.ToolName = "mcp_client"

func (r *Relay) run(ctx context.Context, gate tools.Gate) (string, error) {
	r.offer.Do(func() {
		// give_up ends a step of Remit's own agent, and means nothing to a client.
		r.offered <- slices.DeleteFunc(gate.Tools(), func(t tools.Info) bool { return t.Name == "give_up" })
	})
	for i := 0; ; i++ {
		if i == len(r.made) {
			select {
			case next := <-r.incoming:
				r.made = append(r.made, next)
			case <-r.finished:
				return "the client made " + plain.Count(i, "call"), nil
			case <-ctx.Done():
				return "", context.Cause(ctx)
			}
		}
		if err := r.made[i].pass(ctx, gate); err != nil {
			return "", err
		}
	}
}

// pass makes the call, or replays it. One that the client has cancelled keeps its place in the journal,
// and does not start.
func (c *relayed) pass(ctx context.Context, gate tools.Gate) error {
	own, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	withdrawn := errors.New("the client cancelled it")
	defer context.AfterFunc(c.wanted, func() { cancel(withdrawn) })()
	if c.wanted.Err() != nil {
		cancel(withdrawn)
	}
	result, err := gate.Call(own, c.Request)
	if err != nil && !errors.Is(err, withdrawn) {
		return err
	}
	select {
	case <-c.done:
	default:
		c.result = result
		close(c.done)
	}
	return nil
}

// Serve speaks to the client once the job has started, until the client leaves or ctx ends. Withdraw must take back
// the job's pending ask, if it has one. After an error the job is to be cancelled; otherwise it ends by itself.
func (r *Relay) Serve(ctx context.Context, in io.Reader, out io.Writer, withdraw func()) error {
	var offered []tools.Info
	select {
	case offered = <-r.offered:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	link := newStdio(in, out, func() bool { return r.underWay.Load() > 0 })
	server := newServer(offered, func(wanted context.Context, req tools.Request) (string, bool) {
		return r.call(ctx, wanted, req, withdraw)
	})
	if _, err := server.Connect(ctx, &sdk.IOTransport{Reader: link, Writer: link}, nil); err != nil {
		return fmt.Errorf("serve the client: %w", err)
	}
	select {
	case err := <-link.ended:
		if err == nil {
			close(r.finished)
		}
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (r *Relay) call(ctx, wanted context.Context, req tools.Request, withdraw func()) (text string, failed bool) {
	r.underWay.Add(1)
	defer r.underWay.Add(-1)
	c := &relayed{Request: req, wanted: wanted, done: make(chan struct{})}
	select {
	case r.incoming <- c:
	case <-wanted.Done():
		return "Error: the call was cancelled", true
	}
	select {
	case <-c.done:
		return describe(c.result)
	case <-wanted.Done():
	}
	for {
		select {
		case <-c.done:
			return "Error: the call was cancelled", true
		case <-ctx.Done():
			return "Error: the job has ended", true
		case <-time.After(withdrawEvery):
			withdraw()
		}
	}
}
