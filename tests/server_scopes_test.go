package tests

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/artifact"
	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

// storedState returns all that a request could change.
func storedState(t *testing.T, st *storage.Store) string {
	t.Helper()
	routines, err1 := st.Routines(t.Context())
	jobs, err2 := st.Jobs(t.Context(), resource.JobFilter{Limit: 1000})
	asks, err3 := st.Approvals(t.Context())
	grants, err4 := st.Grants(t.Context())
	tokens, err5 := st.Credentials(t.Context(), storage.TokenCredential)
	links, err6 := st.Credentials(t.Context(), storage.LinkCredential)
	secrets, err7 := st.Secrets(t.Context())
	remembered, err8 := st.Remembered(t.Context(), "daily")
	tools, err9 := st.BuiltTools(t.Context(), execution.CurrentTools)
	state, err := json.Marshal([]any{routines, jobs, asks, grants, tokens, links, secrets, remembered, tools})
	must(t, errors.Join(err1, err2, err3, err4, err5, err6, err7, err8, err9, err))
	return string(state)
}

func TestEveryRouteAgainstEveryScope(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		s.apply("quiet", quietRoutine)
		s.apply("asks", askRoutine)
		worker, st := s.serve(), s.records()
		done := s.trigger("quiet")
		s.awaitEnd(done, jobctx.Succeeded, "")
		s.apply("daily", "schedule: '@daily'\napproval: {tools: [remember]}\nsteps: [{remember: {key: value}}]")
		s.awaitEnd(s.trigger("daily"), jobctx.Succeeded, "")
		s.pipe(strings.Repeat("{}\n", 8), 0, "trigger", "asks", "--batch", "-")
		var asks []jobctx.Approval
		testkit.Await(t, "the asks", func() bool { asks, _ = st.Approvals(t.Context()); return len(asks) == 8 })
		worker.kill() // from here on only requests change anything
		f := s.front("--slots", "0")
		callers := map[string]string{"nobody": "", "a stranger": "Authorization: Bearer remit_guess", "a revoked token": s.bearer("admin,read")}
		s.run(0, "token", "revoke", "admin-read")
		_, link, _ := strings.Cut(s.signInLink(), "code=")
		callers["a sign-in link"] = "Authorization: Bearer " + link
		expired, err := st.IssueCredential(t.Context(), storage.TokenCredential, &resource.Credential{Name: "old", Scopes: []resource.Scope{"admin"}, ExpiresAt: time.Now().Add(-time.Second)})
		must(t, err)
		callers["an expired token"] = "Authorization: Bearer " + expired
		scopes := []string{"read", "write", "approve", "admin"}
		for _, scope := range scopes {
			callers[scope] = s.bearer(scope)
		}

		fixed := func(text string) func() string { return func() string { return text } }
		as := func(request, body string) httpAnswer { return f.call(request, body, callers["admin"]) }
		quiet, finished := fixed("quiet"), fixed(done)
		after := func(request, body string) func() string {
			return func() string { as(request, body).is(http.StatusOK); return "quiet" }
		}
		queued := func() string { return string(decoded[jobctx.Job](as("POST /api/v1/routines/quiet/trigger", "")).ID) }
		cancelled := func() string { return string(decoded[jobctx.Job](as("POST /api/v1/jobs/"+queued()+"/cancel", "")).ID) }
		ask := func() string { next := asks[0]; asks = asks[1:]; return string(next.ID) }
		scheduled := func() string {
			name := "daily-" + queued()
			s.apply(name, "schedule: '@daily'\n"+quietRoutine)
			return name
		}
		archive, err := artifact.Pack([]artifact.Entry{{Name: resource.ManifestFile, Data: []byte(toolManifest)}}, artifact.Report{})
		must(t, err)
		tool, err := json.Marshal(resource.ToolRequest{Archive: archive})
		must(t, err)
		table := []struct {
			route, scope, body string
			// subject makes what stands for the route's {…}.
			subject func() string
		}{
			{"GET /routines", "read", "", nil},
			{"GET /routines/{name}", "read", "", quiet},
			{"GET /routines/{name}/changes", "read", "", quiet},
			{"GET /routines/{name}/next", "read", "", quiet},
			{"GET /routines/{name}/learn", "read", "", quiet},
			{"GET /jobs", "read", "", nil},
			{"GET /jobs/search", "read", "", nil},
			{"GET /jobs/{id}", "read", "", finished},
			{"GET /jobs/{id}/events", "read", "", finished},
			{"GET /jobs/{id}/stream", "read", "", finished},
			{"GET /jobs/{id}/artifact", "read", "", finished},
			{"GET /approvals", "read", "", nil},
			{"GET /approvals/{id}", "read", "", fixed(string(asks[0].ID))},
			{"GET /workers", "read", "", nil},
			{"GET /report", "read", "", nil},
			{"GET /jobs/{id}/status", "read", "", finished},
			{"POST /jobs/wait", "read", `["` + done + `"]`, nil},
			{"POST /check", "read", `{"routine": {"name": "quiet", "steps": []}}`, nil},
			{"POST /explain", "read", `{"routine": {"name": "quiet", "steps": []}, "tool": "time"}`, nil},
			{"GET /files", "read", "", nil},
			{"POST /replay", "read", `{"policy": {}}`, nil},
			{"GET /audit", "admin", "", nil},
			{"GET /diagnosis", "admin", "", nil},
			{"POST /routines", "admin", `[{"name": "read", "steps": [{"tool": "time"}]}]`, nil},
			{"PUT /secrets/{name}", "admin", `{"value": "YSB2YWx1ZSBvZiBzb21lIGxlbmd0aA=="}`, fixed("TOKEN")},
			{"GET /secrets", "admin", "", nil},
			{"DELETE /secrets/{name}", "admin", "", fixed("TOKEN")},
			{"POST /sessions", "admin", `{"name": "phone", "scopes": []}`, nil},
			{"DELETE /sessions", "admin", "", nil},
			{"POST /routines/{name}/trigger", "write", "", quiet},
			{"POST /routines/{name}/batch", "write", `[{}, {"a": "b"}]`, quiet},
			{"POST /routines/{name}/pause", "write", "", after("POST /api/v1/routines/quiet/resume", "")},
			{"POST /routines/{name}/resume", "write", "", after("POST /api/v1/routines/quiet/pause", "")},
			{"POST /jobs/{id}/cancel", "write", "", queued},
			{"POST /jobs/{id}/retry", "write", "", cancelled},
			{"POST /approvals/{id}/approve", "approve", "", ask},
			{"POST /approvals/{id}/deny", "approve", `{"note": "no"}`, ask},
			{"POST /approvals/{id}/approve", "admin", `{"always": true}`, ask},
			{"GET /grants", "admin", "", nil},
			{"DELETE /grants/{id}", "admin", "", func() string { return decoded[apiPage[resource.Grant]](as("GET /api/v1/grants", "")).Items[0].ID }},
			{"PUT /routines/{name}/overrides", "admin", `{"verbose": true}`, quiet},
			{"DELETE /routines/{name}/overrides", "admin", "", quiet},
			{"POST /routines/{name}/repin", "admin", `{"from": "nowhere"}`, func() string {
				as("PUT /api/v1/routines/quiet/overrides", `{"node": "nowhere"}`).is(http.StatusOK)
				queued()
				return after("DELETE /api/v1/routines/quiet/overrides", "")()
			}},
			{"POST /routines/{name}/backfill", "write", `{"from": "2000-01-01", "to": "2000-01-01"}`, scheduled},
			{"GET /routines/{name}/state", "read", "", fixed("daily")},
			{"DELETE /routines/{name}/state/{key}", "admin", "", fixed("daily")},
			{"PUT /tools/{name}", "admin", string(tool), fixed("stamp")},
			{"GET /tools", "read", "", nil},
			{"DELETE /tools/{name}", "admin", "", fixed("stamp")},
			{"POST /jobs", "admin", quietRoutine, nil},
			{"PUT /routines/{name}", "admin", quietRoutine, fixed("new")},
			{"POST /routines/{name}/revoke", "admin", "", fixed("new")},
			{"POST /routines/{name}/resume", "admin", "", fixed("new")},
			{"DELETE /routines/{name}", "admin", "", fixed("new")},
			{"GET /tokens", "admin", "", nil},
			{"POST /tokens", "admin", `{"name": "made", "scopes": ["read"]}`, nil},
			{"DELETE /tokens/{name}", "admin", "", fixed("made")},
		}
		as("POST /api/v1/secrets/rotate", `{"key": "YQ=="}`).is(http.StatusForbidden, "without --server")
		covered := []string{"POST /secrets/rotate"}
		for _, row := range table {
			covered = append(covered, row.route)
			request := func() string {
				subject := ""
				if row.subject != nil {
					subject = row.subject()
				}
				return strings.NewReplacer(" /", " /api/v1/", "{name}", subject, "{id}", subject, "{key}", "key").Replace(row.route)
			}
			target := request()
			before := storedState(t, st)
			for name, header := range callers {
				switch {
				case name == row.scope || name == "admin":
				case slices.Contains(scopes, name):
					f.call(target, row.body, header).is(http.StatusForbidden, "the scope ")
				default:
					f.call(target, row.body, header).is(http.StatusUnauthorized, "remit token create")
				}
			}
			f.call(target, row.body, callers[lesserThan(row.route, row.scope)]).is(http.StatusForbidden, "the scope "+row.scope)
			// What is wrong with a request is told only to a caller who may make it. The one exception is a scope that the body or the routine calls for.
			if lesser := callers[lesserThan(row.route, row.scope)]; row.scope != "admin" || !strings.HasSuffix(row.route, "/approve") && !strings.HasSuffix(row.route, "/resume") {
				for _, body := range []string{"", "{"} {
					f.call(target+"?odd=1&odd=2", body, lesser).is(http.StatusForbidden, "the scope "+row.scope)
					f.call(target+"?odd=1&odd=2", body).is(http.StatusUnauthorized)
				}
			}
			if storedState(t, st) != before {
				t.Fatalf("%s: a refused request changed what is stored", row.route)
			}
			for i, scope := range slices.Compact([]string{row.scope, "admin"}) {
				if i > 0 {
					target = request()
					before = storedState(t, st)
				}
				if answer := f.call(target, row.body, callers[scope]); strings.HasSuffix(target, "/artifact") {
					answer.is(http.StatusNotFound, "has no artifact")
				} else if answer.status != http.StatusNoContent {
					answer.is(http.StatusOK)
				}
				if changed := storedState(t, st) != before; changed == (strings.HasPrefix(target, "GET") || row.scope == "read") {
					t.Fatalf("%s with %s: changed what is stored: %v", row.route, scope, changed)
				}
			}
		}

		document := decoded[struct {
			Paths map[string]map[string]json.RawMessage
		}](f.call("GET /api/v1/openapi.json", ""))
		var documented []string
		for path, methods := range document.Paths {
			for method := range methods {
				documented = append(documented, strings.ToUpper(method)+" "+path)
			}
		}
		if covered, documented := slices.Compact(slices.Sorted(slices.Values(covered))), slices.Sorted(slices.Values(documented)); !slices.Equal(covered, documented) {
			t.Errorf("the table has the routes\n%q, and the OpenAPI document\n%q", covered, documented)
		}
	})
}

// lesserThan returns the scope that comes closest to being enough for a route.
func lesserThan(route, scope string) string {
	if scope == "write" || scope == "admin" && strings.Contains(route, "/approvals/") {
		return "approve"
	}
	return "write"
}

func TestWhoMayPersistAnOverride(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", quietRoutine)
	slack := s.slackServer()
	f, st := s.front("--settings", "server.yaml"), s.records()

	byToken := func(scopes string) func() string {
		return func() string {
			return f.call("PUT /api/v1/routines/r/overrides", `{"exec": "host"}`, s.bearer(scopes)).body
		}
	}
	bySession := func(scope string) func() string {
		return func() string { return f.signIn(scope).submit("/routines/r/overrides", "settings", "exec=host").body }
	}
	bySlack := func(member string) func() string {
		return func() string { return slack.command(f, member, "set r exec=host").body }
	}
	for _, row := range []struct {
		who    string
		try    func() string
		author string // empty if nothing may be stored
		says   string
	}{
		{"the command line", func() string { return s.run(0, "set", "r", "exec=host").text() }, "@", "exec=host"},
		{"an admin token", byToken("admin"), "token admin", `"saved":true`},
		{"a token with every other scope", byToken("read,write,approve"), "", "not saved: that needs the scope admin"},
		{"a write token", byToken("write"), "", `"saved":false`},
		{"an admin session", bySession("admin"), "web admin", "Saved."},
		{"a write session", bySession("write"), "", "not saved: that needs the scope admin"},
		{"the channel's owner", bySlack("UOWNER"), "slack UOWNER", "Saved."},
		{"a sender on the allow-list", bySlack("UALLOWED"), "slack UALLOWED", "Saved."},
		{"a guest", bySlack("UGUEST"), "", "not saved"},
		{"a stranger", bySlack("USTRANGER"), "", "nothing was done"},
		{"a nameless sender", bySlack(""), "", "nothing was done"},
	} {
		said := row.try()
		r, err := st.Routine(t.Context(), "r")
		must(t, err)
		changes, err := st.Changes(t.Context(), "r")
		must(t, err)
		if saved := r.Overrides.Exec == jobctx.ExecHost; saved != (row.author != "") || saved && !strings.Contains(changes[0].Author, row.author) {
			t.Errorf("%s: stored %+v by %q", row.who, r.Overrides, changes[0].Author)
		}
		if !strings.Contains(said, row.says) {
			t.Errorf("%s is not told %q, but:\n%s", row.who, row.says, said)
		}
		s.run(0, "set", "r", "--clear")
	}
}

func TestOverridesForOneJob(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", "workspace: ws\napproval: {autonomy: autonomous, exec: host}\nsteps: [{shell: 'echo ran >> log'}]\n")
	s.apply("strict", quietRoutine)
	slack := s.slackServer()
	f, st, write := s.front("--settings", "server.yaml"), s.records(), s.bearer("write")
	once := func(body string) string {
		return string(decoded[jobctx.Job](f.call("POST /api/v1/routines/r/trigger", body, write).is(http.StatusOK, `"saved":false`, "were not saved")).ID)
	}
	for _, body := range []string{`{"overrides": {"autonomy": "strict"}}`, `{"limit": {"rules": [{"action": "deny", "tool": "shell"}]}}`} {
		id := once(body)
		s.awaitEnd(id, jobctx.Failed, jobctx.ReasonDenied)
		if layer := s.events(id, jobctx.CallDenied)[0].Layer; layer != jobctx.OverrideLayer {
			t.Errorf("%s: denied by the %s layer", body, layer)
		}
	}
	s.wantFile("ws/log", "")
	job := s.awaitEnd(once(`{"overrides": {"verbose": true, "exec": "sandbox"}}`), jobctx.Succeeded, "")
	if !job.Plan.Overrides.Verbose || job.Plan.Limit.Exec != jobctx.ExecSandbox {
		t.Errorf("the job lacks its overrides: %+v", job.Plan)
	}
	slack.command(f, "UGUEST", "trigger r once:node=nowhere").is(http.StatusOK, "no live worker named")
	slack.command(f, "UGUEST", "trigger r once:autonomy=strict").is(http.StatusOK, "were not saved")
	s.awaitEnd(s.latest(), jobctx.Failed, jobctx.ReasonDenied)
	f.signIn("write").submit("/routines/r/trigger", "once", "autonomy=strict").is(http.StatusOK, "were not saved")
	s.awaitEnd(s.latest(), jobctx.Failed, jobctx.ReasonDenied)
	s.wantFile("ws/log", "ran\n")

	before := storedState(t, st)
	for _, widening := range []string{`"autonomy": "autonomous"`, `"autonomy": "supervised"`, `"autonomy": null`, `"exec": "host"`, `"elevated": "5m"`} {
		f.call("POST /api/v1/routines/strict/trigger", `{"overrides": {`+widening+`}}`, write).is(http.StatusForbidden, "nothing was saved or started", "admin")
	}
	for _, widening := range []string{`"exec": "host"`, `"autonomy": "autonomous"`} {
		f.call("POST /api/v1/routines/strict/trigger", `{"limit": {`+widening+`}}`, write).is(http.StatusForbidden, "the limit's", "nothing was saved or started", `"saved":false`)
	}
	if storedState(t, st) != before {
		t.Error("a widening override changed what is stored")
	}
	if r, err := st.Routine(t.Context(), "r"); err != nil || r.Overrides != (jobctx.Overrides{}) {
		t.Errorf("overrides for one job were stored: %+v, %v", r.Overrides, err)
	}
	s.awaitEnd(s.trigger("r"), jobctx.Succeeded, "")

	s.apply("barred", "workspace: ws\nsteps: [{shell: touch granted}]\n")
	granting := f.call("POST /api/v1/routines/barred/trigger", `{"limit": {"tools": ["shell"]}}`, write).is(http.StatusOK, "grants nothing that the routine lacks")
	s.awaitEnd(string(decoded[jobctx.Job](granting).ID), jobctx.Failed, jobctx.ReasonDenied)
	s.wantFile("ws/granted", "")
}
