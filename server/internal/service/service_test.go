package service_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/artifact"
	"github.com/remit-run/remit/internal/binding"
	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/server/internal/service"
	"github.com/remit-run/remit/store"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/builtin"
)

func TestMain(m *testing.M) {
	code := m.Run()
	testkit.Shutdown()
	os.Exit(code)
}

// owned is the routine that every operation is aimed at.
const owned = "blue.job"

// A rig is a service with no worker running. The test plays the worker's part.
type rig struct {
	*service.Service
	t   *testing.T
	ctx context.Context
	st  *storage.Store
}

var root = service.Local("root@test")

func newRig(t *testing.T, url string) *rig {
	r := &rig{t: t, ctx: t.Context()}
	r.st = ok(storage.Open(r.ctx, storage.Options{Data: t.TempDir(), URL: url}))(r)
	sched := ok(scheduler.New((*store.Store)(r.st), scheduler.Options{}))(r)
	t.Cleanup(func() { r.must(errors.Join(sched.Close(), r.st.Close())) })
	policy := tools.Policy{Tools: builtin.Tools(), Approval: tools.OpenContext(builtin.Tools())}
	r.Service = service.New(r.st, sched, service.Options{
		Log: slog.New(slog.DiscardHandler), Policy: func() tools.Policy { return policy },
	})
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func ok[T any](value T, err error) func(*rig) T {
	return func(r *rig) T {
		r.t.Helper()
		r.must(err)
		return value
	}
}

func spec() jobctx.Routine {
	return jobctx.Routine{Name: owned, Description: time.Now().String(), Work: jobctx.Work{Steps: []jobctx.Step{{Tool: "time"}}}}
}

// routine stores the routine afresh, and returns its name.
func (r *rig) routine() string {
	ok(r.Apply(r.ctx, root, []jobctx.Routine{spec()}))(r)
	ok(r.Resume(r.ctx, root, owned))(r)
	ok(r.SetOverrides(r.ctx, root, owned, nil, true))(r)
	return owned
}

func (r *rig) paused() string { return ok(r.Pause(r.ctx, root, r.routine()))(r).Name }

func (r *rig) queued() jobctx.JobID {
	return ok(r.Trigger(r.ctx, root, r.routine(), resource.Trigger{}))(r).ID
}

func (r *rig) cancelled() jobctx.JobID { return ok(r.Cancel(r.ctx, root, r.queued()))(r).ID }

func (r *rig) claimed() *storage.Lease {
	w := r.st.NewWorker("w")
	w.Queues = []string{resource.DefaultQueue}
	job := jobctx.Job{Routine: r.routine(), Trigger: jobctx.ByHand, Plan: jobctx.Plan{Work: spec().Work}}
	receipts := ok(r.st.Submit(r.ctx, []storage.Draft{{Job: job}}, func(storage.Subqueue) bool { return true }))(r)
	leases, _, err := r.st.Claim(r.ctx, &w, [][]byte{receipts[0].Dispatch.Envelope})
	r.must(err)
	ok(leases[0].Open(r.ctx))(r)
	return leases[0]
}

func (r *rig) built() jobctx.JobID {
	lease := r.claimed()
	r.must(errors.Join(lease.SaveArtifact(r.ctx, []byte(owned)), lease.End(r.ctx, jobctx.Succeeded, "", "")))
	return lease.ID()
}

func (r *rig) ask() jobctx.ApprovalID {
	lease := r.claimed()
	ask := jobctx.Approval{Call: "1", Tool: "time", GrantKey: "key", ExpiresAt: time.Now().Add(time.Hour)}
	r.must(lease.Suspend(r.ctx, storage.Checkpoint{}, &execution.Suspend{Ask: &ask}))
	return ok(r.Status(r.ctx, root, lease.ID()))(r).Ask.ID
}

func (r *rig) remembering() string {
	lease := r.claimed()
	lease.RecordWith(execution.Entry{Event: jobctx.Event{Type: jobctx.CallEnd}}, execution.Effect{Remember: jobctx.Vars{"key": owned}})
	r.must(lease.End(r.ctx, jobctx.Succeeded, "", ""))
	return owned
}

func (r *rig) scheduled() string {
	daily := spec()
	daily.Name, daily.Schedule = r.routine(), "@daily"
	return ok(r.Apply(r.ctx, root, []jobctx.Routine{daily}))(r)[0].Name
}

// stalled returns a routine with a job that waits for the node "nowhere".
func (r *rig) stalled() string {
	job := jobctx.Job{Routine: r.routine(), Trigger: jobctx.ByHand, Node: "nowhere", Plan: jobctx.Plan{Work: spec().Work}}
	ok(r.st.Submit(r.ctx, []storage.Draft{{Job: job}}, func(storage.Subqueue) bool { return false }))(r)
	return owned
}

// freshDay returns one that no job stands for.
func (r *rig) freshDay() resource.BackfillRequest {
	jobs := ok(r.st.Jobs(r.ctx, resource.JobFilter{Limit: 10_000}))(r)
	day := time.Date(2000, 1, 1+len(jobs), 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	return resource.BackfillRequest{From: day, To: day}
}

func (r *rig) toolRequest() resource.ToolRequest {
	manifest := artifact.Entry{Name: resource.ManifestFile, Data: []byte("description: x\ncommand: cat\nparameters: {type: object}")}
	return resource.ToolRequest{Archive: ok(artifact.Pack([]artifact.Entry{manifest}, artifact.Report{}))(r)}
}

func (r *rig) tool() string { return ok(r.AddTool(r.ctx, root, r.newName(), r.toolRequest()))(r).Name }

func (r *rig) grant() string {
	ok(r.Decide(r.ctx, root, r.ask(), jobctx.Answer{Approve: true, Always: true}))(r)
	return ok(r.Grants(r.ctx, root))(r)[0].ID
}

func (r *rig) newName() string {
	return "n" + strings.ReplaceAll(time.Now().Format("150405.000000000"), ".", "")
}

func (r *rig) token() string { return ok(r.CreateToken(r.ctx, root, r.credential()))(r).Name }

func (r *rig) credential() resource.Credential {
	return resource.Credential{Name: r.newName(), Scopes: []resource.Scope{resource.ScopeRead}}
}

func (r *rig) secret() string {
	return ok(r.SetSecret(r.ctx, root, binding.Secret{Name: r.newName(), Value: "a value of some length"}))(r).Name
}

// A reach says how an operation treats a caller who is limited to other routines.
type reach int

const (
	hidden   reach = iota // its target is not found
	filtered              // it answers, without the other team's records
	foreign               // it is refused, since the request itself names another team's routine
	wide                  // it is refused to every limited caller
)

type row struct {
	method string
	scope  resource.Scope
	reach  reach
	// action is what the audit record calls the change. It is empty for an operation that only reads.
	action string
	args   func(*rig) []any
}

const (
	read    = resource.ScopeRead
	write   = resource.ScopeWrite
	approve = resource.ScopeApprove
	admin   = resource.ScopeAdmin
)

func none(r *rig) []any { r.ask(); r.grant(); return nil }

var table = []row{
	{"Routines", read, filtered, "", func(r *rig) []any { r.routine(); return []any{resource.RoutineFilter{Newest: true}} }},
	{"Routines", read, hidden, "", func(r *rig) []any { return []any{resource.RoutineFilter{Name: r.routine()}} }},
	{"Routine", read, hidden, "", func(r *rig) []any { return []any{r.routine()} }},
	{"FileProblems", read, filtered, "", none},
	{"Changes", read, hidden, "", func(r *rig) []any { return []any{r.routine()} }},
	{"Learn", read, hidden, "", func(r *rig) []any { r.built(); return []any{owned} }},
	{"Check", read, foreign, "", func(*rig) []any { return []any{resource.CheckRequest{Routine: spec()}} }},
	{"Explain", read, foreign, "", func(*rig) []any { return []any{resource.ExplainRequest{Routine: spec(), Tool: "time"}} }},
	{"Replay", read, foreign, "", func(*rig) []any { return []any{resource.ReplayRequest{Routine: new(spec())}} }},
	{"Replay", read, filtered, "", func(*rig) []any { return []any{resource.ReplayRequest{Policy: &jobctx.Context{}}} }},
	{"Apply", admin, foreign, "apply", func(*rig) []any { return []any{[]jobctx.Routine{spec()}} }},
	{"State", read, hidden, "", func(r *rig) []any { return []any{r.remembering()} }},
	{"SearchRoutines", read, filtered, "", func(r *rig) []any { r.routine(); return []any{resource.RoutineSearch{Text: "blue"}} }},
	{"SearchJobs", read, filtered, "", func(r *rig) []any { r.queued(); return []any{resource.JobSearch{Text: "blue"}} }},
	{"SearchJobs", read, filtered, "", func(r *rig) []any {
		r.queued()
		return []any{resource.JobSearch{JobFilter: resource.JobFilter{Routine: owned}}}
	}},
	{"RecentJobs", read, filtered, "", func(r *rig) []any { r.queued(); return []any{[]string{owned}, 3} }},
	{"Chain", read, hidden, "", func(r *rig) []any { return []any{r.routine()} }},
	{"BackfillProgress", read, hidden, "", func(r *rig) []any { return []any{r.routine()} }},
	{"Placement", read, hidden, "", func(r *rig) []any { return []any{ok(r.Routine(r.ctx, root, r.routine()))(r)} }},
	{"Repin", admin, hidden, "repin", func(r *rig) []any { return []any{r.stalled(), "nowhere"} }},
	{"Forget", admin, hidden, "state --forget", func(r *rig) []any { return []any{r.remembering(), "key"} }},
	{"Backfill", write, hidden, "backfill", func(r *rig) []any { return []any{r.scheduled(), r.freshDay()} }},
	{"Delete", admin, hidden, "delete", func(r *rig) []any { return []any{r.routine()} }},
	{"Pause", write, hidden, "pause", func(r *rig) []any { return []any{r.routine()} }},
	{"Resume", write, hidden, "resume", func(r *rig) []any { return []any{r.paused()} }},
	{"Revoke", admin, hidden, "revoke", func(r *rig) []any { return []any{r.routine()} }},
	{"SetOverrides", admin, hidden, "set", func(r *rig) []any { return []any{r.routine(), routines.Settings{"verbose": "true"}, false} }},
	{"Trigger", write, hidden, "trigger", func(r *rig) []any { return []any{r.routine(), resource.Trigger{}} }},
	{"TriggerBatch", write, hidden, "trigger", func(r *rig) []any { return []any{r.routine(), []jobctx.Vars{{}, {}}} }},
	{"Submit", admin, foreign, "run", func(*rig) []any { return []any{spec(), ""} }},
	{"Jobs", read, filtered, "", func(r *rig) []any { r.queued(); return []any{resource.JobFilter{}} }},
	{"Jobs", read, filtered, "", func(*rig) []any { return []any{resource.JobFilter{Routine: owned}} }},
	{"Job", read, hidden, "", func(r *rig) []any { return []any{r.queued()} }},
	{"Job", read, hidden, "", func(r *rig) []any { return []any{r.cancelled()[12:]} }},
	{"Status", read, hidden, "", func(r *rig) []any { return []any{r.queued()[:17]} }},
	{"Events", read, hidden, "", func(r *rig) []any { return []any{r.queued(), resource.Cursor{}, false} }},
	{"Outcomes", read, hidden, "", func(r *rig) []any { return []any{[]jobctx.JobID{r.cancelled()}} }},
	{"Artifact", read, hidden, "", func(r *rig) []any { return []any{r.built()} }},
	{"Cancel", write, hidden, "cancel", func(r *rig) []any { return []any{r.queued()} }},
	{"Retry", write, hidden, "retry", func(r *rig) []any { return []any{r.cancelled()} }},
	{"Report", read, filtered, "", func(r *rig) []any { none(r); return []any{time.Unix(1, 0)} }},
	{"Approvals", read, filtered, "", none},
	{"Approval", read, hidden, "", func(r *rig) []any { return []any{r.ask()[12:]} }},
	{"Decide", approve, hidden, "approve", func(r *rig) []any { return []any{r.ask(), jobctx.Answer{Approve: true}} }},
	{"Decide", approve, hidden, "deny", func(r *rig) []any { return []any{r.ask(), jobctx.Answer{}} }},
	{"Grants", admin, filtered, "", none},
	{"RemoveGrant", admin, hidden, "grants remove", func(r *rig) []any { return []any{r.grant()[12:]} }},
	{"Workers", read, filtered, "", none},
	{"Metrics", read, filtered, "", none},
	{"Audit", admin, filtered, "", func(r *rig) []any { r.routine(); return []any{resource.AuditFilter{}} }},
	{"Tools", read, filtered, "", func(r *rig) []any { r.tool(); return nil }},
	{"AddTool", admin, wide, "tool add", func(r *rig) []any { return []any{r.newName(), r.toolRequest()} }},
	{"RemoveTool", admin, wide, "tool remove", func(r *rig) []any { return []any{r.tool()} }},
	{"Diagnose", admin, wide, "", none},
	{"Tokens", admin, wide, "", none},
	{"CreateToken", admin, wide, "token create", func(r *rig) []any { return []any{r.credential()} }},
	{"RevokeToken", admin, wide, "token revoke", func(r *rig) []any { return []any{r.token()} }},
	{"SignInLink", admin, wide, "login", func(r *rig) []any { return []any{"http://127.0.0.1:1", r.credential()} }},
	{"SignOutAll", admin, wide, "login --revoke-all", none},
	{"Secrets", admin, wide, "", none},
	{"SetSecret", admin, wide, "secret set", func(r *rig) []any {
		return []any{binding.Secret{Name: r.newName(), Value: "a value of some length"}}
	}},
	{"DeleteSecret", admin, wide, "secret delete", func(r *rig) []any { return []any{r.secret()} }},
	{"RotateKey", admin, wide, "secret rotate", func(r *rig) []any { return []any{"a new key of some length"} }},
}

func caller(via service.Via, scope resource.Scope, patterns ...string) service.Caller {
	return service.Caller{Via: via, Credential: resource.Credential{Name: "c", Scopes: []resource.Scope{scope}, Routines: patterns}}
}

var callers = map[string]service.Caller{
	"nobody":                  {},
	"the command line":        root,
	"a read token":            caller(service.ViaToken, read),
	"a write token":           caller(service.ViaToken, write),
	"an approve token":        caller(service.ViaToken, approve),
	"an admin token":          caller(service.ViaToken, admin),
	"a write session":         caller(service.ViaPages, write),
	"the team's own admin":    caller(service.ViaToken, admin, "red", "blue.*"),
	"another team's admin":    caller(service.ViaToken, admin, "red*", "blue_job", "BLUE.*"),
	"another team's session":  caller(service.ViaPages, admin, "red*"),
	"a trusted Slack member":  service.SlackMember("U1", true, false),
	"a Slack guest":           service.SlackMember("U2", false, true),
	"a stranger in the Slack": service.SlackMember("U3", false, false),
}

// refusalFor returns the kind of error that a caller must get, or nil.
func (row row) refusalFor(name string) error {
	by := callers[name]
	hasScope := slices.Contains(by.Scopes, admin) || slices.Contains(by.Scopes, row.scope) ||
		row.method == "SetOverrides" && name == "a trusted Slack member"
	otherTeam := strings.HasPrefix(name, "another team")
	switch {
	case !hasScope, row.reach == wide && len(by.Routines) > 0, row.reach == foreign && otherTeam,
		row.method == "RotateKey" && name != "the command line":
		return refusal.ErrForbidden
	case row.reach == hidden && otherTeam:
		return refusal.ErrNotFound
	}
	return nil
}

// state returns all that an operation could change, but for the audit record.
func (r *rig) state() string {
	return string(ok(json.Marshal([]any{
		ok(r.st.Routines(r.ctx))(r), ok(r.st.Jobs(r.ctx, resource.JobFilter{Limit: 3}))(r), len(ok(r.st.Approvals(r.ctx))(r)),
		ok(r.st.Grants(r.ctx))(r), ok(r.st.Secrets(r.ctx))(r), ok(r.st.Credentials(r.ctx, storage.TokenCredential))(r),
		ok(r.st.Credentials(r.ctx, storage.LinkCredential))(r), ok(r.st.Remembered(r.ctx, owned))(r),
		ok(r.st.BuiltTools(r.ctx, execution.CurrentTools))(r),
	}))(r))
}

func (r *rig) call(method string, by service.Caller, args []any) (answer string, err error) {
	in := []reflect.Value{reflect.ValueOf(r.ctx), reflect.ValueOf(by)}
	for _, arg := range args {
		in = append(in, reflect.ValueOf(arg))
	}
	out := reflect.ValueOf(r.Service).MethodByName(method).Call(in)
	err, _ = out[len(out)-1].Interface().(error)
	if err == nil {
		answer = string(ok(json.Marshal(out[0].Interface()))(r))
	}
	return answer, err
}

func (r *rig) entriesAfter(last string) []resource.AuditEntry {
	entries := ok(r.st.AuditEntries(r.ctx, resource.AuditFilter{Limit: 5}, nil))(r)
	return slices.DeleteFunc(entries, func(e resource.AuditEntry) bool { return e.ID <= last })
}

func (r *rig) try(row row, name string) {
	by, want := callers[name], row.refusalFor(name)
	args := row.args(r)
	before, last := r.state(), r.entriesAfter("")[0].ID
	answer, err := r.call(row.method, by, args)
	entries := r.entriesAfter(last)
	fail := func(what string) {
		r.t.Errorf("%s by %s: %s\nerror: %v\nentries: %+v", row.method, name, what, err, entries)
	}
	switch {
	case !errors.Is(err, want):
		fail("the outcome is wrong")
	case (want != nil || row.action == "") && r.state() != before:
		fail("something changed")
	case want != nil && (len(entries) != 1 || entries[0].Allowed || entries[0].By != by.Author()):
		fail("the refusal is not on record")
	case want != nil && (row.reach == hidden || row.reach == foreign) && entries[0].Routine != owned:
		fail("the refusal is not on the routine's record")
	case want == nil && row.action == "" && len(entries) > 0:
		fail("a read is on record")
	case want == nil && row.action != "" &&
		(len(entries) != 1 || !entries[0].Allowed || entries[0].Action != row.action || entries[0].By != by.Author()):
		fail("the change is not on record, once")
	case strings.HasPrefix(name, "another team") && strings.Contains(answer, owned):
		fail("it shows the other team's routine: " + answer)
	}
}

func TestEveryOperationAsEveryKindOfCaller(t *testing.T) {
	t.Parallel()
	for database, url := range map[string]func(testing.TB) string{"sqlite": func(testing.TB) string { return "" }, "postgres": testkit.Postgres} {
		t.Run(database, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, url(t))
			r.routine()
			for _, row := range table {
				for name := range callers {
					r.try(row, name)
				}
			}
		})
	}
}

func TestEveryOperationHasARow(t *testing.T) {
	// These take a caller, and are no operations on the installation.
	covered := []string{"Authorize", "Admit", "SignOut"}
	for _, row := range table {
		covered = append(covered, row.method)
	}
	for method := range reflect.TypeFor[*service.Service]().Methods() {
		takesCaller := slices.Contains(slices.Collect(method.Type.Ins()), reflect.TypeFor[service.Caller]())
		if takesCaller && !slices.Contains(covered, method.Name) {
			t.Errorf("the operation %s has no row in the table", method.Name)
		}
	}
}

func TestAnotherTeamsJobsMakeNoShortIDAmbiguous(t *testing.T) {
	r := newRig(t, "")
	r.queued()
	r.queued()
	red := spec()
	red.Name = "red"
	own := ok(r.Submit(r.ctx, root, red, ""))(r).ID
	if job := ok(r.Job(r.ctx, callers["another team's admin"], own[:2]))(r); job.ID != own {
		t.Errorf("found %s, want %s", job.ID, own)
	}
}
