package notify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nicholas-fedor/shoutrrr/pkg/router"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/discord"

	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/testkit"
)

// webServices are the URLs, for a host, of services that between them use every kind of HTTP client in shoutrrr.
var webServices = map[string]string{
	"generic":    "generic+http://%s/hook",
	"ntfy":       "ntfy://%s/topic?scheme=http",
	"gotify":     "gotify://%s/Aaa.bbb.ccc.ddd?disabletls=yes",
	"mattermost": "mattermost://%s/token?disabletls=yes",
	"bark":       "bark://:key@%s/?scheme=http",
	"signal":     "signal://%s/+15550100/+15550101?disabletls=yes",
}

var hello = Message{Title: "Remit", Text: "hello"}

func sendOf(t *testing.T, pattern string, addr net.Addr) func(context.Context, Message) error {
	t.Helper()
	send, err := Service(fmt.Sprintf(pattern, addr))
	if err != nil {
		t.Fatal(err)
	}
	return send
}

func TestEveryServiceHeedsRedirectsAndRetryAfter(t *testing.T) {
	for name, pattern := range webServices {
		t.Run(name, func(t *testing.T) {
			var status, arrived, open atomic.Int64
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				if r.URL.Path != "/moved" {
					w.Header().Set("Location", "/moved")
					w.Header().Set("Retry-After", "90")
					w.WriteHeader(int(status.Load()))
				} else if strings.Contains(string(body), "hello") {
					arrived.Add(1)
				}
				_, _ = io.WriteString(w, `{"code": 200}`)
			}))
			server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
				open.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
			}
			server.Start()
			defer server.Close()
			send := sendOf(t, pattern, server.Listener.Addr())

			for _, redirect := range []int64{300, 301, 302, 303, 304} {
				status.Store(redirect)
				if err := send(t.Context(), hello); err == nil || !strings.Contains(err.Error(), "final address") {
					t.Errorf("a %d gives %v", redirect, err)
				}
			}
			status.Store(http.StatusPermanentRedirect)
			if err := send(t.Context(), hello); err != nil || arrived.Load() != 1 {
				t.Errorf("after a 308, %d messages arrived: %v", arrived.Load(), err)
			}
			for _, refusal := range []int64{429, 503} {
				status.Store(refusal)
				err := send(t.Context(), hello)
				if busy, _ := errors.AsType[busyError](err); busy.wait != 90*time.Second {
					t.Errorf("a %d gives %v", refusal, err)
				}
			}
			testkit.Await(t, "every connection to close", func() bool { return open.Load() == 0 })
		})
	}
}

func TestAHungSendIsEndedAndBlocksNoOther(t *testing.T) {
	for _, pattern := range []string{webServices["generic"], "smtp://%s/?from=a@example.com&to=b@example.com"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		send := sendOf(t, pattern, listener.Addr())
		for range 10 {
			ctx, giveUp := context.WithCancel(t.Context())
			closed := make(chan struct{})
			go func() {
				defer close(closed)
				if conn, err := listener.Accept(); err == nil {
					giveUp()
					_, _ = io.Copy(io.Discard, conn) // it ends when the sender hangs up
					_ = conn.Close()
				}
			}()
			if err := send(ctx, hello); err == nil || !strings.Contains(err.Error(), "did not answer") {
				t.Fatalf("%s: %v", pattern, err)
			}
			select {
			case <-closed:
			case <-time.After(time.Minute):
				t.Fatalf("%s: the connection stays open", pattern)
			}
		}
	}
}

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"2": 2 * time.Second, "0.5": time.Second / 2, "Tue, 01 Jan 2030 00:01:00 GMT": time.Minute,
		"99999999999999999999": time.Hour, "": 0, "-1": 0, "soon": 0, "NaN": 0,
	} {
		if got := retryAfter(header, now); got != want {
			t.Errorf("%q gives %v, want %v", header, got, want)
		}
	}
}

// A discordRecorder stands in for the HTTP client, so nothing leaves the process.
type discordRecorder struct{ bodies strings.Builder }

func (d *discordRecorder) Do(req *http.Request) (*http.Response, error) {
	_, err := io.Copy(&d.bodies, req.Body)
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, err
}

func TestDiscordGetsEveryLineOnce(t *testing.T) {
	s, err := newService("discord://token@1234?splitLines=yes")
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for i := range 25 {
		lines = append(lines, fmt.Sprintf("line %02d", i))
	}
	o := s.order(Message{Title: "Remit", Text: strings.Join(lines, "\n")})
	located, err := new(router.ServiceRouter).Locate(o.Address)
	if err != nil {
		t.Fatal(err)
	}
	var got discordRecorder
	located.(*discord.Service).HTTPClient = &got
	if err := located.Send(o.Text, &o.Params); err != nil {
		t.Fatal(err)
	}
	for _, line := range lines {
		if n := strings.Count(got.bodies.String(), line); n != 1 {
			t.Errorf("%q was sent %d times", line, n)
		}
	}
}

func TestAnUnknownKindHasATitle(t *testing.T) {
	notice := storage.Notice{Kind: "novel", Detail: "no worker"}
	m, err := compose(t.Context(), nil, "", &storage.Delivery{Notice: notice})
	if err != nil || m.Title != "Remit: something needs attention (novel)" || !strings.Contains(m.Text, notice.Detail) {
		t.Errorf("got %+v, %v", m, err)
	}
}
