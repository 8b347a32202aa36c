package mcp

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/tools/internal/sandbox"
	"github.com/remit-run/remit/tools/internal/toolchain"
)

// exitGrace is how long a program has to end by itself once its input has.
const exitGrace = time.Second

// A peer is the far end of a connection.
type peer struct {
	transport sdk.Transport
	// stop ends its processes, if it has any, and waits for that. It may be called again.
	stop func()
	// explain adds to an error what is known of its cause.
	explain func(error) error
}

func (l *link) reach() (peer, error) {
	if len(l.Command) > 0 {
		return l.launch()
	}
	address, err := url.Parse(l.URL)
	if err != nil {
		return peer{}, fmt.Errorf("read its url: %w", err)
	}
	client := &http.Client{Transport: origin{address, l.Headers}}
	return peer{&sdk.StreamableClientTransport{Endpoint: l.URL, HTTPClient: client}, func() {}, func(err error) error {
		return err
	}}, nil
}

// An origin sends requests to one server, with its headers, and to no other.
type origin struct {
	address *url.URL
	headers map[string]string
}

func (o origin) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != o.address.Scheme || req.URL.Host != o.address.Host {
		return nil, fmt.Errorf("it redirects to %s://%s; if that is right, put it in the worker's policy",
			req.URL.Scheme, req.URL.Host)
	}
	req = req.Clone(req.Context())
	for name, value := range o.headers {
		req.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(req)
}

var cleanEnv = sync.OnceValue(func() []string { return toolchain.Discover(nil).HostEnv() })

// launch starts the program under the shell's supervisor, which ends its whole tree even if the worker is killed.
func (l *link) launch() (peer, error) {
	env := slices.Clone(cleanEnv())
	for name, value := range l.Env {
		env = append(env, name+"="+value)
	}
	// The supervisor joins standard error to the output, where it would break the protocol, so it goes to a named pipe.
	stderr, err := newTail()
	if err != nil {
		return peer{}, fmt.Errorf("make a pipe for its errors: %w", err)
	}
	stdin, requests := io.Pipe()
	answers, stdout := io.Pipe()
	running, kill := context.WithCancel(context.Background())
	exited := make(chan struct{})
	var exit error
	go func() {
		code, err := sandbox.Run(running, sandbox.Command{
			Args: append([]string{"/bin/sh", "-c", `exec 2>"$1"; shift; exec "$@"`, "sh", stderr.pipe.Name()},
				l.Command...),
			Dir: l.Dir, Env: env, Stdin: stdin, Output: greeted{stdout, sync.OnceFunc(stderr.unlink)}, Host: true,
		})
		exit = err
		if err == nil {
			exit = fmt.Errorf("it exited with status %d", code)
		}
		if said := (*mask.Masker)(nil).With(l.Secrets()...).Text(stderr.close()); said != "" {
			exit = fmt.Errorf("%w, saying: %s", exit, said)
		}
		close(exited)
		_, _ = stdin.CloseWithError(exit), stdout.CloseWithError(exit) // they always return nil
	}()
	stop := func() {
		_, _ = requests.Close(), answers.Close() // they always return nil
		defer time.AfterFunc(exitGrace, kill).Stop()
		<-exited
		kill()
	}
	explain := func(err error) error {
		select {
		case <-exited:
			return exit
		default:
			return err
		}
	}
	return peer{&sdk.IOTransport{Reader: answers, Writer: requests}, stop, explain}, nil
}

// A greeted writer calls first, which acts only once, before each write.
type greeted struct {
	io.Writer
	first func()
}

func (g greeted) Write(p []byte) (int, error) {
	g.first()
	return g.Writer.Write(p)
}
