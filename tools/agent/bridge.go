package agent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/mcp"
)

const (
	toolsPath = "/mcp"
	// leavePatience is how long a program that is refused further replies has to save its session and end by itself.
	leavePatience = 10 * time.Second
	// maxPrinted bounds what is kept of each of a program's streams, and maxLastWords what an error quotes of them.
	maxPrinted   = 1 << 20
	maxLastWords = 1000
)

// A bridge is all that an outside agent can reach for one run: its model, without the key, and the gate's tools.
type bridge struct {
	*outside
	ctx   context.Context
	token string
	kill  context.CancelFunc

	// turn is held for each reply and each call, so that the journal has them in the order of their causes.
	turn sync.Mutex
	// stop, once set, is why nothing more is served. Outage is set if the latest request met one.
	stop     error
	outage   *Transient
	requests int
	// retold are the calls whose results were in this run's prompt.
	retold []answered

	stdout, stderr printed
	exitCode       int
}

// runOnce runs the program behind a bridge of its own.
func (o *outside) runOnce(ctx context.Context, resume bool) (*bridge, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	running, kill := context.WithCancel(ctx)
	defer kill()
	b := &bridge{outside: o, ctx: ctx, token: "remit-" + rand.Text(), kill: kill, retold: slices.Clone(o.untold)}
	routes := http.NewServeMux()
	routes.Handle(toolsPath, mcp.Handler(o.offered, b.serveCall))
	routes.HandleFunc("POST "+o.api.path, b.serveReply)
	server := &http.Server{Handler: b.guard(routes), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends with Close
	defer func() { _ = server.Close() }()

	_, name, _ := strings.Cut(o.outcome.Model, "/")
	launch := o.launch(setup{
		model: name, effort: o.task.Effort, instructions: o.transcript.System,
		url: "http://" + listener.Addr().String(), token: b.token, resume: resume,
	})
	launch.Port = listener.Addr().(*net.TCPAddr).Port
	launch.Stdin, launch.Stdout, launch.Stderr = strings.NewReader(o.nextPrompt()), &b.stdout, &b.stderr
	b.exitCode, err = o.call.RunProgram(running, o.program, launch)

	b.turn.Lock() // what is under way is recorded first
	defer b.turn.Unlock()
	b.ctx = running // whatever still comes finds it ended
	kill()
	return b, err
}

// guard admits only the program, and no other process on the machine.
func (b *bridge) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given := strings.TrimPrefix(cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("Authorization")), "Bearer ")
		if subtle.ConstantTimeCompare([]byte(given), []byte(b.token)) != 1 {
			http.Error(w, "the token is wrong", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// halt ends the run. If the job only pauses, the program gets a moment to put its session in order.
func (b *bridge) halt(why error) {
	b.stop = why
	if tools.Suspended(b.ctx, why) {
		time.AfterFunc(leavePatience, b.kill)
	} else {
		b.kill()
	}
}

// over reports whether the run has ended or is ending. The turn must be held.
func (b *bridge) over() bool { return b.stop != nil || b.ctx.Err() != nil }

func (b *bridge) serveCall(_ context.Context, req tools.Request) (text string, failed bool) {
	b.turn.Lock()
	defer b.turn.Unlock()
	if b.over() {
		return "It did not run, because the job is pausing. Make it again when the job goes on.", true
	}
	var params bytes.Buffer
	if json.Compact(&params, req.Params) != nil || params.String() == "null" {
		params.Reset()
		params.WriteString("{}")
	}
	c := Call{Name: string(req.Tool), Params: params.Bytes()}
	// A model that finds its call unanswered in its session may make it again, although it has been told the result.
	if i := slices.IndexFunc(b.retold, c.repeats); i >= 0 {
		result := b.retold[i].Result
		b.retold = slices.Delete(b.retold, i, i+1)
		return result.Text, result.Failed
	}
	b.retold = nil
	result, err := b.makeCall(b.ctx, c)
	if err != nil {
		b.halt(err)
		return "The job pauses here, as it does to wait for a person. You will be told the result.", false
	}
	return result.Text, result.Failed
}

func (c Call) repeats(earlier answered) bool {
	var mine, theirs any
	err := errors.Join(json.Unmarshal(c.Params, &mine), json.Unmarshal(earlier.Params, &theirs))
	return err == nil && c.Name == earlier.Name && reflect.DeepEqual(mine, theirs)
}

// lastWords returns the end of what the program printed.
func (b *bridge) lastWords() string {
	text := strings.TrimSpace(b.stderr.String() + "\n" + b.stdout.String())
	return strings.ToValidUTF8(text[max(0, len(text)-maxLastWords):], "")
}

// printed keeps the end of a stream.
type printed struct{ text []byte }

func (p *printed) Write(more []byte) (int, error) {
	p.text = append(p.text, more...)
	p.text = p.text[max(0, len(p.text)-maxPrinted):]
	return len(more), nil
}

func (p *printed) String() string { return string(p.text) }
