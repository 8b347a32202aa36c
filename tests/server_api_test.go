package tests

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

func TestAPITriggersPagesAndStreams(t *testing.T) {
	t.Parallel()
	s := newAskingSite(t)
	f, admin := s.front(), s.bearer("admin")
	trigger := func() jobctx.Job {
		return decoded[jobctx.Job](f.call("POST /api/v1/routines/r/trigger", `{"inputs": {"to": "qa"}}`, admin, "Idempotency-Key: once"))
	}
	id := string(trigger().ID)
	if again := trigger(); string(again.ID) != id || len(s.jobs()) != 1 {
		t.Fatalf("a repeated key made the job %s beside %s", again.ID, id)
	}

	req, err := http.NewRequest(http.MethodGet, f.url+"/api/v1/jobs/"+id+"/stream?output=true", nil)
	must(t, err)
	req.Header.Set("Authorization", strings.TrimPrefix(admin, "Authorization: "))
	res, err := f.client.Do(req)
	must(t, err)
	defer func() { must(t, res.Body.Close()) }()
	var seen []string
	for lines := bufio.NewScanner(res.Body); lines.Scan(); {
		if kind, ok := strings.CutPrefix(lines.Text(), "event: "); ok {
			if seen = append(seen, kind); kind == "approval_requested" { // so the stream is live
				f.call("POST /api/v1/approvals/"+string(s.awaitAsk().ID)+"/approve", "", admin).is(http.StatusOK, `"decided_by":"token admin"`)
			}
		}
	}
	if !slices.Contains(seen, "call_output") || seen[len(seen)-1] != "job_end" {
		t.Fatalf("the stream had %q", seen)
	}
	s.wantFile("ws/log", "before\ndeployed qa\n")
	events := s.events(id, "")
	f.call("GET /api/v1/jobs/"+id+"/stream", "", admin, fmt.Sprint("Last-Event-ID: ", len(events)-1)).is(http.StatusOK, "job_end").lacks("call_end")
	if page := decoded[apiPage[jobctx.Event]](f.call("GET /api/v1/jobs/"+id+"/events", "", admin)); len(page.Items) != len(events) || page.Next != "" {
		t.Errorf("the API has %d events and the cursor %q, and the command %d", len(page.Items), page.Next, len(events))
	}

	f.call("PUT /api/v1/routines/quiet", quietRoutine, admin).is(http.StatusOK)
	f.call("POST /api/v1/routines/quiet/batch", "[{},{},{},{},{},{}]", admin).is(http.StatusOK)
	var paged []jobctx.Job
	for page := (apiPage[jobctx.Job]{}); len(paged) == 0 || page.Next != ""; paged = append(paged, page.Items...) {
		page = decoded[apiPage[jobctx.Job]](f.call("GET /api/v1/jobs?limit=3&cursor="+page.Next, "", admin))
	}
	if !slices.EqualFunc(paged, s.jobs(), func(a, b jobctx.Job) bool { return a.ID == b.ID }) || len(paged) != 7 {
		t.Errorf("paging gave %d jobs, or another order than the command", len(paged))
	}
	next := decoded[apiPage[jobctx.Routine]](f.call("GET /api/v1/routines?limit=1", "", admin).is(http.StatusOK, `"name":"quiet"`)).Next
	f.call("GET /api/v1/routines?limit=1&cursor="+next, "", admin).is(http.StatusOK, `"name":"r"`).lacks(`"next"`)
	f.call("GET /api/v1/routines?cursor="+next[:len(next)-1], "", admin).is(http.StatusUnprocessableEntity, "cursor")
	for _, list := range []string{"jobs", "approvals", "grants", "workers", "tokens", "jobs/" + id + "/events"} {
		for _, cursor := range []string{"nonsense", next} {
			f.call("GET /api/v1/"+list+"?cursor="+cursor, "", admin).is(http.StatusUnprocessableEntity, "cursor")
		}
	}

	f.call("PUT /api/v1/routines/far", askRoutine, admin).is(http.StatusUnprocessableEntity, "?dir=")
	f.call("PUT /api/v1/routines/far?dir="+s.dir, askRoutine, admin).is(http.StatusOK, s.path("ws"))
	f.call("PUT /api/v1/routines/key", `steps: [{tool: http, with: {url: "http://example.invalid", headers: {Authorization: Bearer abcdef123456}}}]`, admin).is(http.StatusOK).lacks("abcdef123456")
	f.awaitOK("/metrics", "remit_workers 1").is(http.StatusOK, `remit_jobs{state="waiting"} 0`).lacks("routine=")
	f.awaitOK("/metrics", `remit_routine_failures{routine="r"} 0`, admin)

	files, err := filepath.Glob(filepath.Join(s.dataDir(), "remit.db*"))
	must(t, err)
	for _, file := range files {
		if data, _ := os.ReadFile(file); strings.Contains(string(data), strings.TrimPrefix(admin, "Authorization: Bearer ")) {
			t.Errorf("%s holds the token itself", file)
		}
	}
}

func TestRevokingATokenEndsItsStream(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", quietRoutine)
	f, read := s.front("--slots", "0"), s.bearer("read")
	conn, err := net.Dial("tcp", strings.TrimPrefix(f.url, "http://"))
	must(t, err)
	defer func() { must(t, conn.Close()) }()
	must(t, conn.SetDeadline(time.Now().Add(httpPatience)))
	_, err = fmt.Fprintf(conn, "GET /api/v1/jobs/%s/stream HTTP/1.1\r\nHost: remit\r\n%s\r\n\r\n", s.trigger("r"), read)
	must(t, err)
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	s.run(0, "token", "revoke", "read")
	if text, err := io.ReadAll(res.Body); err != nil || !strings.Contains(string(text), "job_queued") {
		t.Fatalf("the stream gave %q, %v", text, err)
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", quietRoutine)
	s.slackServer()
	f, admin := s.front("--settings", "server.yaml"), s.bearer("admin")
	const trigger = "POST /api/v1/routines/r/trigger"
	for _, row := range []struct {
		request, body string
		status        int
		says          string
	}{
		{trigger, `{"inputs": `, 400, "JSON"},
		{trigger, strings.Repeat("[", 100000), 400, "depth"},
		{trigger, `{"input": {}}`, 422, "unexpected property"},
		{trigger, `{"inputs": {"a": 1}}`, 422, "expected string"},
		{trigger, `{"limit": {"autonomy": "reckless"}}`, 422, "reckless"},
		{"POST /api/v1/routines/nope/trigger", "", 404, "nope"},
		{"POST /api/v1/routines/r/batch", "null", 422, "array"},
		{"PUT /api/v1/routines/r/overrides", `{"colour": "red"}`, 422, "the keys are"},
		{"PUT /api/v1/routines/r/overrides", `["verbose"]`, 422, "object"},
		{"PUT /api/v1/routines/r", "stpes: []", 422, "did you mean steps"},
		{"PUT /api/v1/routines/r", "name: other\n" + quietRoutine, 422, "other"},
		{"POST /api/v1/tokens", `{"name": "x", "scopes": []}`, 422, "would grant nothing"},
		{"GET /api/v1/jobs?limit=0", "", 422, "limit"},
		{"GET /api/v1/jobs?stat=failed", "", 422, "unknown query parameter"},
		{"GET /api/v1/jobs?state=failed&state=queued", "", 422, `\"state\" is given 2 times`},
		{"GET /api/v1/workers?limit=1&limit=2", "", 422, `\"limit\" is given 2 times`},
		{"GET /api/v1/jobs?state=failed;limit=1", "", 400, "semicolon"},
		{"GET /api/v1/jobs/%00", "", 400, "UTF-8"},
		{"GET /api/v1/nothing", "", 404, "openapi.json"},
		{"GET /api/v1/approvals/x/approve", "", 405, "POST"},
	} {
		f.call(row.request, row.body, admin).is(row.status, row.says)
	}

	f.call(trigger, "", admin, "Idempotency-Key: a", "Idempotency-Key: b").is(422, "Idempotency-Key is given 2 times")
	web := f.signIn("read")
	for page, says := range map[string]string{
		"/jobs?state=failed&state=queued": "given 2 times", "/jobs?state=faild": "no state", "/jobs?cursor=x": "cursor", "/routines?cursor=x": "cursor",
	} {
		web.call("GET "+page, "").is(422, says)
	}

	// Each of these is sent whole, and then the client falls silent.
	head := func(request, more string) string {
		return request + " HTTP/1.1\r\nHost: remit\r\n" + admin + "\r\n" + more
	}
	var clients sync.WaitGroup
	for _, row := range [][3]string{
		{head(trigger, "Content-Length: 1048577\r\n\r\n"), "413", "1 MiB"},
		{head("POST /api/v1/routines/r/batch", "Content-Length: 16777217\r\n\r\n"), "413", "16 MiB"},
		{head(trigger, "Transfer-Encoding: chunked\r\n\r\n100001\r\n"+strings.Repeat(" ", 1<<20+1)+"\r\n0\r\n\r\n"), "413", "1 MiB"},
		{head("POST /hooks/r", "Content-Length: 2000000\r\n\r\n"), "413", "1 MiB"},
		{head("POST /slack/commands", "Content-Length: 2000000\r\n\r\n"), "413", "1 MiB"},
		{head("POST /login", "Content-Length: 2000000\r\n\r\n"), "413", "1 MiB"},
		{head(trigger, "Content-Length: 10\r\n\r\n{"), "408", "within 5s"},
		{head("POST /hooks/r", "Content-Length: 10\r\n\r\n{"), "408", "within 5s"},
		{head(trigger, "Transfer-Encoding: chunked\r\n\r\nzz\r\n"), "400", "cannot be read"},
		{head("GET /healthz", "Padding: "+strings.Repeat("x", 80<<10)+"\r\n\r\n"), "431", ""},
		{"not HTTP at all\r\n\r\n", "400", ""},
		{head(trigger, ""), "", ""}, // headers that never end get no answer, and lose the connection
	} {
		clients.Go(func() {
			conn, err := net.Dial("tcp", strings.TrimPrefix(f.url, "http://"))
			if err != nil {
				t.Error(err)
				return
			}
			defer func() { _ = conn.Close() }()
			_ = conn.SetDeadline(time.Now().Add(httpPatience))
			_, _ = io.WriteString(conn, row[0]) // the server may refuse before it has all
			answer, err := io.ReadAll(conn)
			if text := string(answer); os.IsTimeout(err) || row[1] != "" && !strings.HasPrefix(text, "HTTP/1.1 "+row[1]) || !strings.Contains(text, row[2]) {
				t.Errorf("%.120q: got %.600q, %v; want %s %q", row[0], answer, err, row[1], row[2])
			}
		})
	}
	f.call("GET /healthz", "").is(http.StatusOK)
	clients.Wait()
	f.awaitOK("/readyz", "ok")
	if jobs := s.jobs(); len(jobs) != 0 {
		t.Fatalf("bad requests made %d jobs", len(jobs))
	}
	s.awaitEnd(string(decoded[jobctx.Job](f.call(trigger, "", admin)).ID), jobctx.Succeeded, "")
}

func TestReadinessFollowsRedis(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	redis := s.withRedis()
	f := s.front()
	f.awaitOK("/readyz", "ok")
	redis.Stop()
	testkit.Await(t, "/readyz to blame Redis", func() bool { // a slow database is blamed first
		return strings.Contains(f.call("GET /readyz", "").is(http.StatusServiceUnavailable).body, "Redis")
	})
	f.call("GET /healthz", "").is(http.StatusOK)
}

func hmacOf(secret, text string) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func TestWebhooks(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const hooked = "workspace: ws\napproval: {tools: [shell]}\nsteps: [{shell: 'printf \"%s %s\\n\" \"$INPUT_EVENT\" \"$INPUT_BODY\" >> log'}]\n"
	s.apply("github", hooked+"webhook: {secret: STORED}")
	s.apply("standard", hooked+"webhook: {secret: GIVEN}")
	s.apply("unset", hooked+"webhook: {secret: UNSET}")
	s.apply("plain", hooked)
	s.pipe("stored secret", 0, "secret", "set", "STORED")
	f := s.with("REMIT_SECRET_GIVEN=whsec_" + base64.StdEncoding.EncodeToString([]byte("given secret"))).front()
	const body = `{"type":"paid","note":"$(touch pwned) ${{ secrets.STORED }}"}`
	github := func(name, secret, delivery, event string) httpAnswer {
		return f.call("POST /hooks/"+name, body, "X-Hub-Signature-256: sha256="+hex.EncodeToString(hmacOf(secret, body)), "X-GitHub-Delivery: "+delivery, "X-GitHub-Event: "+event)
	}
	standard := func(secret, id string, age time.Duration) httpAnswer {
		at := strconv.FormatInt(time.Now().Add(-age).Unix(), 10)
		signature := base64.StdEncoding.EncodeToString(hmacOf(secret, id+"."+at+"."+body))
		return f.call("POST /hooks/standard", body, "webhook-id: "+id, "webhook-timestamp: "+at, "webhook-signature: v1,b2xk v1,"+signature)
	}
	for _, refused := range []httpAnswer{
		f.call("POST /hooks/github", body), github("github", "wrong", "1", "push"), github("unset", "", "1", "push"),
		github("plain", "", "1", "push"), github("absent", "", "1", "push"), standard("wrong", "1", 0), standard("given secret", "1", time.Hour),
	} {
		refused.is(http.StatusUnauthorized)
	}
	github("github", "stored secret", "0", "ping").is(http.StatusOK)
	if jobs := s.jobs(); len(jobs) != 0 {
		t.Fatalf("refused webhooks made %d jobs", len(jobs))
	}
	for _, send := range []func() httpAnswer{
		func() httpAnswer { return github("github", "stored secret", "1", "push") },
		func() httpAnswer { return standard("given secret", "1", 0) },
	} {
		id := decoded[jobctx.Job](send()).ID
		if job := s.awaitEnd(string(id), jobctx.Succeeded, ""); !job.Plan.Untrusted || decoded[jobctx.Job](send()).ID != id {
			t.Errorf("a job is not marked untrusted (%v), or a redelivery made another", job.Plan.Untrusted)
		}
	}
	s.wantFile("ws/log", "push "+body+"\npaid "+body+"\n")
	s.wantFile("ws/pwned", "")
	s.run(0, "pause", "github")
	github("github", "stored secret", "2", "push").is(http.StatusConflict, "paused")
	if jobs := s.jobs(); len(jobs) != 2 {
		t.Fatalf("there are %d jobs, want 2", len(jobs))
	}
}

func TestEachGitHubDeliveryMakesOneJob(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", quietRoutine+"webhook: {secret: HOOK}")
	const secret = "hook secret"
	f := s.with("REMIT_SECRET_HOOK="+secret).front("--slots", "0")
	github := func(body, delivery, event string) httpAnswer {
		return f.call("POST /hooks/r", body, "X-Hub-Signature-256: sha256="+hex.EncodeToString(hmacOf(secret, body)), "X-GitHub-Delivery: "+delivery, "X-GitHub-Event: "+event)
	}
	first := string(decoded[jobctx.Job](github(`{"n":1}`, "a", "push")).ID)
	github(`{"n":1}`, "a", "release").is(http.StatusOK, first)
	const ping = `{"zen":"Short is good.","hook_id":7}`
	github(ping, "d", "push").is(http.StatusOK).lacks(`"id"`)
	github("payload="+url.QueryEscape(ping), "e", "push").is(http.StatusOK).lacks(`"id"`)
	github(fmt.Sprintf("msg_1.%d.{}", time.Now().Unix()), "f", "push").is(http.StatusUnauthorized) // what Standard Webhooks signs
	if jobs := s.jobs(); len(jobs) != 1 {
		t.Fatalf("repeats made %d jobs, want 1", len(jobs))
	}
	// A delivery id that has been used does not keep out another body.
	github(`{"n":2}`, "a", "push").is(http.StatusOK, `"id"`).lacks(first)
	// Nor is a new delivery lost because an earlier one had its body.
	github(`{"n":1}`, "b", "push").is(http.StatusOK, `"id"`).lacks(first)
}
