package tests

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

type slackText struct{ Type, Text string }

type slackBlock struct {
	Type     string
	Text     *slackText
	Elements []struct {
		Type, Value string
		ActionID    string `json:"action_id"`
		// Text is an object in a button, and a string in a context's text.
		Text json.RawMessage
	}
}

// A slackCall is one call of the Web API.
type slackCall struct {
	method string
	form   url.Values
	blocks []slackBlock
}

// text returns all the words of the message.
func (c slackCall) text() string {
	text := c.form.Get("text")
	for _, block := range c.blocks {
		if block.Text != nil {
			text += "\n" + block.Text.Text
		}
	}
	return text
}

// button returns the value of a button, or "".
func (c slackCall) button(action string) string {
	for _, block := range c.blocks {
		for _, element := range block.Elements {
			if element.ActionID == action {
				return element.Value
			}
		}
	}
	return ""
}

// A localSlack follows Slack's documented Web API and signs requests as Slack does.
type localSlack struct {
	t     *testing.T
	mu    sync.Mutex
	calls []slackCall
}

const slackSecret = "signing-secret"

// slackServer starts one, and writes a server.yaml that uses it.
func (s *site) slackServer() *localSlack {
	slack := &localSlack{t: s.t}
	server := httptest.NewServer(slack)
	s.t.Cleanup(server.Close)
	s.env = append(s.env, "BOT_TOKEN=bot-token")
	s.write("server.yaml", fmt.Sprintf("slack: {token_env: BOT_TOKEN, signing_secret: %s, channel: C1, owner: UOWNER, allow: [UALLOWED], guests: [UGUEST], api_url: %q}\n", slackSecret, server.URL))
	return slack
}

func (k *localSlack) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ParseForm() != nil {
		return // the end of the test has killed the sender in mid-request
	}
	call, fault := slackCall{method: strings.TrimPrefix(r.URL.Path, "/"), form: r.PostForm}, ""
	if blocks := r.PostForm.Get("blocks"); blocks != "" && json.Unmarshal([]byte(blocks), &call.blocks) != nil || len(call.blocks) > 50 {
		fault = "invalid_blocks"
	}
	for _, block := range call.blocks {
		if most := map[string]int{"header": 150, "section": 3000}[block.Type]; most > 0 && (block.Text.Type != "plain_text" || block.Text.Text == "" || len(block.Text.Text) > most) {
			fault = "invalid_blocks"
		}
	}
	switch {
	case r.Header.Get("Authorization") != "Bearer bot-token" && r.PostForm.Get("token") != "bot-token":
		fault = "invalid_auth"
	case !slices.Contains([]string{"chat.postMessage", "chat.postEphemeral", "chat.update"}, call.method):
		fault = "unknown_method"
	case r.PostForm.Get("channel") != "C1":
		fault = "channel_not_found"
	case call.method == "chat.update" && r.PostForm.Get("ts") != "1.2":
		fault = "message_not_found"
	}
	w.Header().Set("Content-Type", "application/json")
	if fault != "" {
		k.t.Errorf("Slack would answer %s with %s: %v", call.method, fault, r.PostForm)
		_, _ = fmt.Fprintf(w, `{"ok": false, "error": %q}`, fault)
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.calls = append(k.calls, call)
	_, _ = io.WriteString(w, `{"ok": true, "channel": "C1", "ts": "1.2"}`)
}

// await takes the earliest call of a method that has not been taken.
func (k *localSlack) await(method string) (call slackCall) {
	k.t.Helper()
	testkit.Await(k.t, method, func() bool {
		k.mu.Lock()
		defer k.mu.Unlock()
		i := slices.IndexFunc(k.calls, func(c slackCall) bool { return c.method == method })
		if i >= 0 {
			call = k.calls[i]
			k.calls = slices.Delete(k.calls, i, i+1)
		}
		return i >= 0
	})
	return call
}

func slackRequest(f *front, path string, form url.Values, secret string, at time.Time) httpAnswer {
	f.t.Helper()
	body, stamp := form.Encode(), strconv.FormatInt(at.Unix(), 10)
	return f.call("POST "+path, body, "Content-Type: application/x-www-form-urlencoded", "X-Slack-Request-Timestamp: "+stamp,
		"X-Slack-Signature: v0="+hex.EncodeToString(hmacOf(secret, "v0:"+stamp+":"+body)))
}

func slashForm(member, text string) url.Values {
	return url.Values{"command": {"/remit"}, "team_id": {"T1"}, "channel_id": {"C1"}, "user_id": {member}, "text": {text}}
}

func (k *localSlack) command(f *front, member, text string) httpAnswer {
	k.t.Helper()
	return slackRequest(f, "/slack/commands", slashForm(member, text), slackSecret, time.Now())
}

func pressForm(member, action, value string) url.Values {
	return url.Values{"payload": {fmt.Sprintf(`{"type": "block_actions", "user": {"id": %q}, "team": {"id": "T1"}, "channel": {"id": "C1"},
		"container": {"type": "message", "channel_id": "C1", "message_ts": "1.2"},
		"actions": [{"type": "button", "block_id": "b1", "action_id": %q, "value": %q, "action_ts": "3.4"}]}`, member, action, value)}}
}

func TestSlackAnswersAsks(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", askRoutine)
	slack := s.slackServer()
	f := s.front("--settings", "server.yaml")
	press := func(member, action, value string) {
		slackRequest(f, "/slack/actions", pressForm(member, action, value), slackSecret, time.Now()).is(http.StatusOK)
	}
	says := func(call slackCall, text string) {
		t.Helper()
		if !strings.Contains(call.text(), text) {
			t.Fatalf("%s does not say %q:\n%s", call.method, text, call.text())
		}
	}

	id, message := s.trigger("r"), slack.await("chat.postMessage")
	says(message, "command: touch approved")
	ask := message.button("approve")
	slackRequest(f, "/slack/actions", pressForm("UOWNER", "approve", ask), "wrong", time.Now()).is(http.StatusUnauthorized)
	slackRequest(f, "/slack/actions", pressForm("UOWNER", "approve", ask), slackSecret, time.Now().Add(-6*time.Minute)).is(http.StatusUnauthorized)
	f.call("POST /slack/actions", pressForm("UOWNER", "approve", ask).Encode()).is(http.StatusUnauthorized)
	for _, member := range []string{"USTRANGER", "UGUEST"} {
		press(member, "approve", ask)
		says(slack.await("chat.postEphemeral"), "allow-list")
	}
	if a := query[jobctx.Approval](s, "approvals", ask)[0]; a.State != jobctx.Pending {
		t.Fatalf("the ask is %s", a.State)
	}
	press("UALLOWED", "deny", message.button("deny"))
	says(slack.await("chat.update"), "denied by slack UALLOWED")
	s.awaitEnd(id, jobctx.Failed, jobctx.ReasonApprovalDenied)
	says(slack.await("chat.postMessage"), "a job failed")
	press("UOWNER", "approve", ask)
	says(slack.await("chat.postEphemeral"), "already denied")
	s.wantFile("ws/approved", "")

	id = s.trigger("r")
	press("UOWNER", "approve", slack.await("chat.postMessage").button("approve"))
	if update := slack.await("chat.update"); update.button("approve") != "" {
		t.Error("the answered message keeps its buttons")
	}
	s.awaitEnd(id, jobctx.Succeeded, "")
	if !s.exists("ws/approved") {
		t.Error("the approved call did not run")
	}
	says(slack.await("chat.postMessage"), "recovered")

	s.apply("long", strings.Replace(askRoutine, "touch approved", "touch "+strings.Repeat("x", 20000), 1))
	s.trigger("long")
	if message := slack.await("chat.postMessage"); message.button("approve") != "" || message.button("deny") == "" {
		t.Error("a call that is not shown in full can be approved, or cannot be denied")
	}
}

func TestSlackTriggers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("two words", quietRoutine)
	slack := s.slackServer()
	f := s.front("--settings", "server.yaml")
	const text = `trigger “two words” note="a &amp; b"`
	slack.command(f, "USTRANGER", text).is(http.StatusOK, "allow-list")
	slack.command(f, "UOWNER", `trigger "two words`).is(http.StatusOK, "Nothing was done")
	slackRequest(f, "/slack/commands", slashForm("UOWNER", text), "wrong", time.Now()).is(http.StatusUnauthorized)
	for now, i := time.Now(), 0; i < 2; i++ { // the second is a replay
		slackRequest(f, "/slack/commands", slashForm("UGUEST", text), slackSecret, now).is(http.StatusOK, "of two words is")
	}
	if jobs := s.jobs(); len(jobs) != 1 || jobs[0].Plan.Inputs["note"] != "a & b" {
		t.Fatalf("the jobs are %+v", jobs)
	}
}

func TestSlackTellsInputsFromOverrides(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("any", quietRoutine)
	s.apply("declared", quietRoutine+"inputs: {node: a}")
	slack := s.slackServer()
	f := s.front("--settings", "server.yaml", "--slots", "0")
	for text, says := range map[string]string{
		"any autonomy=confirm":        "write once:autonomy=confirm",
		"any Verbose=true":            "write once:verbose=true",
		"declared exec=sandbox":       "write once:exec=sandbox",
		"any once:autonmy=confirm":    "the keys are",
		"any onec:autonomy=confirm":   "cannot name an input",
		"declared autonmy=confirm":    "has no input",
		"any once:node=a once:node=b": "given twice",
	} {
		slack.command(f, "UGUEST", "trigger "+text).is(http.StatusOK, says)
	}
	if jobs := s.jobs(); len(jobs) != 0 {
		t.Fatalf("refused commands made %d jobs", len(jobs))
	}
	slack.command(f, "UGUEST", "trigger any autonmy=confirm").is(http.StatusOK, "Taken as inputs, not as overrides: autonmy.")
	slack.command(f, "UGUEST", "trigger declared node=b").is(http.StatusOK, "Taken as inputs, not as overrides: node.")
	if job := s.job(s.latest()); job.Plan.Inputs["node"] != "b" || job.Node != "" {
		t.Errorf("the declared input became %+v", job)
	}
}
