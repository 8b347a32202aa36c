package tests

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/testkit"
)

func TestRetryAfterPausesTheWholeTarget(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		var hookCalls, slackCalls atomic.Int64
		busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			map[bool]*atomic.Int64{true: &hookCalls, false: &slackCalls}[r.URL.Path == "/hook"].Add(1)
			w.Header().Set("Retry-After", "1800")
			w.WriteHeader(http.StatusTooManyRequests)
		}))
		t.Cleanup(busy.Close)
		other := newEndpoint(t).up()
		s.write("server.yaml", fmt.Sprintf("targets: {busy: {url: generic+%s/hook}, other: {url: %q}}\n"+
			"slack: {token: a, signing_secret: b, channel: C1, owner: UOWNER, api_url: %[1]s}", busy.URL, other.url("x")))
		s.apply("first", flakyRoutine)
		s.apply("second", flakyRoutine)
		server := s.serve("--settings", "server.yaml")
		s.run(1, "trigger", "first", "--wait")
		testkit.Await(t, "both targets to pause", func() bool { return strings.Count(server.text(), "a wait of 30m0s") == 2 })
		server.kill()

		s.serve("--settings", "server.yaml")
		s.run(1, "trigger", "second", "--wait")
		other.await("Routine: second")
		for _, target := range []string{"busy", "slack"} {
			if d, err := s.records().TakeDelivery(t.Context(), target, time.Second); d != nil || err != nil {
				t.Errorf("%s has a delivery that is due: %v, %v", target, d, err)
			}
		}
		if hookCalls.Load() != 1 || slackCalls.Load() != 1 {
			t.Errorf("the webhook had %d calls and Slack %d, want one each", hookCalls.Load(), slackCalls.Load())
		}
	})
}

func TestANoticeOutlastsARedirectAndAShortWait(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var calls atomic.Int64
	var got transcript
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch calls.Add(1) {
		case 1:
			http.Redirect(w, r, "/moved", http.StatusMovedPermanently)
		case 2:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			_, _ = io.Copy(&got, r.Body)
		}
	}))
	t.Cleanup(hook.Close)
	s.write("server.yaml", fmt.Sprintf("targets: {hook: {url: generic+%s/hook}}", hook.URL))
	s.apply("r", flakyRoutine)
	server := s.serve("--settings", "server.yaml")
	s.run(1, "trigger", "r", "--wait")
	server.awaitText("give the target its final address")
	testkit.Await(t, "the notice", func() bool { return strings.Contains(got.String(), "Routine: r") })
}

func TestSlackApprovesOnlyWhatItShows(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	slack := s.slackServer()
	s.apply("r", askRoutine)
	f := s.front("--settings", "server.yaml")

	long := strings.Repeat("x", 600) + "the end"
	job := s.trigger("r", "--input", "text="+long)
	fits := slack.await("chat.postMessage")
	if !strings.Contains(fits.text(), long) || fits.button("approve") == "" {
		t.Errorf("Slack got %s", fits.text())
	}
	s.run(0, "cancel", job)

	s.trigger("r", "--input", "text="+strings.Repeat(long, 30))
	message := slack.await("chat.postMessage")
	id := message.button("deny")
	if message.button("approve") != "" {
		t.Error("Approve is offered for an ask that is cut")
	}
	press := fmt.Sprintf(`{"type": "block_actions", "user": {"id": "UOWNER"},
		"container": {"channel_id": "C1", "message_ts": "1.2"},
		"actions": [{"type": "button", "block_id": "b", "action_id": "approve", "value": %q}]}`, id)
	slackRequest(f, "/slack/actions", url.Values{"payload": {press}}, slackSecret, time.Now()).is(http.StatusOK)
	if text := slack.await("chat.postEphemeral").text(); !strings.Contains(text, "approve it in Remit") {
		t.Errorf("the answer is %q", text)
	}
	if waiting := s.awaitAsk(); string(waiting.ID) != id || s.exists("ws/approved") {
		t.Error("the press approved it")
	}
}
