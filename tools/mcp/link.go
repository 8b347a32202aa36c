package mcp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-run/remit/internal/retry"
	"github.com/remit-run/remit/tools"
)

const (
	startTimeout = 25 * time.Second
	// briefWait is how long a job waits for a server that has failed before, or a probe for its answer.
	briefWait  = 2 * time.Second
	firstRetry = time.Second
	maxRetry   = time.Minute
	maxTools   = 1000

	// discoverTimeout is how long a server has to answer server/discover.
	discoverTimeout = 5 * time.Second
	// handshakeVersion is the newest version of the protocol that starts with initialize.
	handshakeVersion = "2025-11-25"
)

// A link keeps one server running and its list of tools at hand.
type link struct {
	Server
	life  context.Context
	tasks *sync.WaitGroup
	log   *slog.Logger

	mu      sync.Mutex
	current *connection
	offered []tools.Tool
	listed  bool
	// failures counts the starts that failed in a row. Until retryAt, no job's start causes another.
	failures int
	retryAt  time.Time
}

// A connection is one start of a server. Its session and err are set once ready is closed.
type connection struct {
	ready   chan struct{}
	session *sdk.ClientSession
	err     error
	peer    peer
	// undiscovered is set if server/discover failed.
	undiscovered bool
	// ended is set once the session is over, and suspect after a call that got no result.
	ended, suspect atomic.Bool
}

// connection returns the present connection, and starts one if there is none that could work.
func (l *link) connection() *connection {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil && !l.current.ended.Load() {
		return l.current
	}
	c := &connection{ready: make(chan struct{})}
	c.err = l.life.Err()
	if c.err != nil {
		close(c.ready)
		return c
	}
	l.current = c
	l.tasks.Go(func() { l.serve(c) })
	return c
}

// serve starts a connection, and returns when it has ended.
func (l *link) serve(c *connection) {
	c.err = l.start(c, "")
	if c.err != nil && c.undiscovered && l.life.Err() == nil {
		c.err = l.start(c, handshakeVersion)
	}
	if c.err == nil {
		defer c.peer.stop()
	}
	l.mu.Lock()
	if c.err == nil {
		l.failures = 0
	} else {
		l.failures++
		l.retryAt = time.Now().Add(retry.Delay(firstRetry, maxRetry, l.failures))
		c.ended.Store(true)
	}
	l.mu.Unlock()
	if c.err != nil && l.life.Err() == nil {
		l.log.Warn("the MCP server did not start; check its entry in the worker's policy", "error", c.err)
	}
	close(c.ready)
	if c.err == nil {
		_ = c.session.Wait() // a call that it cuts short reports the cause
		c.ended.Store(true)
	}
}

// start reaches the server and greets it in a version of the protocol. Empty means the newest.
func (l *link) start(c *connection, version string) (err error) {
	if c.peer, err = l.reach(); err != nil {
		return err
	}
	if err = l.greet(c, version); err != nil {
		c.peer.stop()
	}
	return err
}

// watchDiscovery gives up on a server that leaves server/discover unanswered, and notes one that it made hang up.
// Some old servers read nothing more after a request that they do not know, so they have to be started again.
func (c *connection) watchDiscovery(giveUp func()) sdk.Middleware {
	return func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if method != "server/discover" {
				return next(ctx, method, req)
			}
			defer time.AfterFunc(discoverTimeout, giveUp).Stop()
			result, err := next(ctx, method, req)
			c.undiscovered = err != nil
			return result, err
		}
	}
}

func (l *link) greet(c *connection, version string) (err error) {
	ctx, cancel := context.WithTimeout(l.life, startTimeout)
	defer cancel()
	client := sdk.NewClient(&sdk.Implementation{Name: "remit", Version: "1"}, &sdk.ClientOptions{
		Capabilities: &sdk.ClientCapabilities{}, // a server may ask for no roots, model or person
		ToolListChangedHandler: func(_ context.Context, req *sdk.ToolListChangedRequest) {
			ctx, cancel := context.WithTimeout(l.life, startTimeout)
			defer cancel()
			if err := l.list(ctx, req.Session); err != nil && l.life.Err() == nil {
				l.log.Warn("the MCP server's new tools could not be listed", "error", err)
			}
		},
	})
	client.AddSendingMiddleware(c.watchDiscovery(cancel), uncachedTools)
	c.session, err = client.Connect(ctx, c.peer.transport, &sdk.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		return c.peer.explain(err)
	}
	if err = l.list(ctx, c.session); err != nil {
		err = c.peer.explain(fmt.Errorf("list its tools: %w", err))
		c.close()
	}
	return err
}

// uncachedTools keeps the SDK from caching a list of tools, since asking for it is how a hung server is found.
func uncachedTools(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		result, err := next(ctx, method, req)
		if list, ok := result.(*sdk.ListToolsResult); ok && list != nil {
			list.TTLMs = 0
		}
		return result, err
	}
}

func (l *link) list(ctx context.Context, session *sdk.ClientSession) error {
	var offered []tools.Tool
	seen := 0
	for t, err := range session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		seen++
		if seen > maxTools {
			return fmt.Errorf("it offers more than %d", maxTools)
		}
		if tool, err := l.define(t); err == nil {
			offered = append(offered, tool)
		} else {
			l.log.Warn("an MCP tool is left out", "tool", t.Name, "error", err)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.offered, l.listed = offered, true
	return nil
}

// tools returns the last list. A server that has died keeps its list, so that a call can restart it.
func (l *link) tools(ctx context.Context) []tools.Tool {
	l.mu.Lock()
	due, failed := !l.listed && !time.Now().Before(l.retryAt), l.failures > 0
	if due && failed {
		l.retryAt = time.Now().Add(startTimeout) // one job waits for this try, not all
	}
	l.mu.Unlock()
	if due {
		var patience <-chan time.Time
		if failed {
			patience = time.After(briefWait)
		}
		select {
		case <-l.connection().ready:
		case <-patience:
		case <-ctx.Done():
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.offered
}

// call makes one call. It is sent again only if the server said that it had lost the session, and so did nothing.
func (l *link) call(ctx context.Context, params *sdk.CallToolParams) (result *sdk.CallToolResult, err error) {
	for range 2 {
		c, startErr := l.working(ctx)
		if startErr != nil {
			return nil, fmt.Errorf("it did not start: %w", startErr)
		}
		if result, err = c.session.CallTool(ctx, params); err == nil {
			return result, nil
		}
		c.suspect.Store(true)
		if !errors.Is(err, sdk.ErrSessionMissing) {
			return nil, c.peer.explain(err)
		}
		c.close()
	}
	return nil, err
}

// working returns a connection that is not known to be broken, and replaces one that has hung or died.
func (l *link) working(ctx context.Context) (*connection, error) {
	for {
		c := l.connection()
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-c.ready:
		}
		if c.err != nil || !c.suspect.Swap(false) {
			return c, c.err
		}
		probe, cancel := context.WithTimeout(l.life, briefWait)
		_, err := c.session.ListTools(probe, nil)
		cancel()
		if err == nil {
			return c, nil
		}
		c.close()
	}
}

func (c *connection) close() {
	c.ended.Store(true)
	c.peer.stop()
	_ = c.session.Close() // the server may be gone already
}

// hangUp ends the present connection. The link's life must have ended, so that no other follows.
func (l *link) hangUp() {
	l.mu.Lock()
	c := l.current
	l.mu.Unlock()
	if c == nil {
		return
	}
	<-c.ready
	if c.err == nil {
		c.close()
	}
}
