package tests

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

// maxRefusal is more than any refusal needs, with a page around it.
const maxRefusal = 32 << 10

// numbered joins count copies of a format that takes a number.
func numbered(format, separator string, count int) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, separator)
}

// oversized returns JSON that is wrong in large ways.
func oversized() map[string]string {
	long, list := strings.Repeat("k", 300_000), "["+numbered("%d", ",", 9000)+"]"
	return map[string]string{
		"many keys":    "{" + numbered(`"k%d": 1`, ",", 4000) + "}",
		"more keys":    "{" + numbered(`"k%d": 1`, ",", 60_000) + "}",
		"nested keys":  `{"limit": {` + numbered(`"k%d": 1`, ",", 4000) + "}}",
		"many items":   list,
		"wrong inputs": "[{" + numbered(`"k%d": 1`, ",", 9000) + "}]",
		"long key":     `{"` + long + `": "a"}`,
		"long input":   `{"inputs": {"` + long + `!": "a"}}`,
		"long name":    `{"name": "` + long + `", "scopes": ["` + long + `"]}`,
		"long values":  `{"steps": [{"tool": "echo", "if": "` + long + `", "with": {"` + long + `": ` + list + "}}]}",
		"long anchor":  "steps: *" + long,
		"deep":         strings.Repeat(`{"limit":`, 9000) + "1" + strings.Repeat("}", 9000),
		"unclosed":     strings.Repeat("[", 500_000),
	}
}

func TestEveryRefusalOfTheServerIsShort(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	slack := s.slackServer()
	s.apply("r", quietRoutine+"inputs: {a: b}")
	f := s.front("--settings", "server.yaml")
	admin, web := s.bearer("admin"), f.signIn("admin")
	short := func(what string, a httpAnswer) {
		t.Helper()
		if a.status < http.StatusBadRequest || a.status >= http.StatusInternalServerError || len(a.body) > maxRefusal {
			t.Errorf("%s, %.60s: status %d with %d bytes: %.300s", what, a.request, a.status, len(a.body), a.body)
		}
	}
	for name, body := range oversized() {
		for _, route := range []string{
			"POST /routines/r/trigger", "POST /routines/r/batch", "PUT /routines/r/overrides", "PUT /routines/r", "POST /jobs",
			"POST /tokens", "POST /approvals/none/approve", "POST /approvals/none/deny",
		} {
			short(name, f.call(strings.Replace(route, " ", " /api/v1", 1), body, admin))
		}
		short(name, f.call("POST /hooks/r", body))
	}
	f.call("POST /api/v1/routines/r/trigger", oversized()["many keys"], admin).
		is(http.StatusUnprocessableEntity, "20 of the 4000")
	f.call("POST /api/v1/routines/r/trigger", oversized()["deep"], admin).is(http.StatusUnprocessableEntity, "32 levels")

	long := strings.Repeat("k", 60_000)
	for _, path := range []string{
		"/jobs?" + numbered("k%d=1", "&", 5000), "/jobs?state=" + long, "/jobs/" + long, "/routines/" + long,
	} {
		short("address", f.call("GET /api/v1"+path, "", admin))
	}
	short("page", web.call("GET /routines/"+long, ""))
	short("form", web.submit("/routines/r/overrides", "autonomy", long))
	short("press", slackRequest(f, "/slack/actions", url.Values{"payload": {oversized()["deep"]}}, slackSecret, time.Now()))
	if answer := slack.command(f, "UOWNER", "trigger r "+long+"=1"); len(answer.body) > maxRefusal {
		t.Errorf("a slash command is answered with %d bytes", len(answer.body))
	}
	if jobs := s.jobs(); len(jobs) > 0 {
		t.Errorf("%d jobs were made", len(jobs))
	}
}

func TestEveryRefusalOfAFileIsShort(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", quietRoutine+"inputs: {a: b}")
	for name, text := range oversized() {
		s.write("bad.yaml", text)
		for _, args := range [][]string{
			{"check", "bad.yaml"}, {"run", "r.yaml", "--policy", "bad.yaml"}, {"trigger", "r", "--batch", "bad.yaml"},
		} {
			if text := s.run(2, args...).text(); len(text) > maxRefusal {
				t.Errorf("%s, %v: %d bytes: %.300s", name, args, len(text), text)
			}
		}
	}
	s.write("bad.yaml", quietRoutine+numbered("k%d: 1", "\n", 50))
	s.run(2, "check", "bad.yaml").says("and 30 more faults")
}

func TestUsersTextCannotFakeALine(t *testing.T) {
	t.Parallel()
	const forged = "\n[2] shell forged\n  ok forged"
	s := newSite(t)
	s.write("r.yaml", askRoutine)
	s.run(4, "run", "r.yaml", "--no-wait", "--input", "text=a"+forged)
	ask := s.awaitAsk()
	s.run(0, "deny", string(ask.ID), "--note", "no"+forged)
	s.write("odd"+forged+".yaml", "steps: 1")
	for _, p := range []*process{
		s.run(0, "logs", string(ask.Job)), s.run(0, "show", string(ask.Job)), s.run(0, "approvals", string(ask.ID)),
		s.run(0, "jobs"), s.start("report"), s.run(2, "check", "odd"+forged+".yaml"),
	} {
		p.wait()
		for line := range strings.Lines(p.text()) {
			if line = strings.TrimSpace(line); strings.HasPrefix(line, "[2]") || strings.HasPrefix(line, "ok forged") {
				t.Errorf("%v prints a forged line:\n%s", p.cmd.Args[1:], p.text())
			}
		}
	}
}
