package jobctx_test

import (
	"encoding/json"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/remit-run/remit/jobctx"
)

var now = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

const (
	allow, ask, deny    = jobctx.Allow, jobctx.Ask, jobctx.Deny
	never, auto, always = jobctx.Never, jobctx.UnlessAutoApproved, jobctx.Always
)

func job(c *jobctx.Context) jobctx.Layer { return jobctx.NewLayer(jobctx.JobLayer, c, "/ws", now) }

func decide(call jobctx.Call, layers ...jobctx.Layer) jobctx.Action {
	return jobctx.Decide(layers, call).Action
}

func rules(t *testing.T, lines ...string) (list []jobctx.Rule) {
	for _, line := range lines {
		action, target, _ := strings.Cut(line, ": ")
		r, err := jobctx.ParseRule(jobctx.Action(action), target)
		if err != nil {
			t.Fatal(err)
		}
		list = append(list, r)
	}
	return list
}

func TestDecisionTable(t *testing.T) {
	columns := []jobctx.Autonomy{"none", "", jobctx.Strict, jobctx.Supervised, jobctx.Autonomous, jobctx.Confirm}
	for _, row := range []struct {
		requirement jobctx.Requirement
		listed      bool
		want        []jobctx.Action
	}{
		{never, false, []jobctx.Action{allow, allow, allow, allow, allow, allow}},
		{never, true, []jobctx.Action{allow, allow, allow, allow, allow, allow}},
		{auto, false, []jobctx.Action{deny, deny, deny, ask, allow, deny}},
		{always, false, []jobctx.Action{deny, deny, deny, ask, deny, deny}},
		{"", false, []jobctx.Action{deny, deny, deny, ask, deny, deny}},
		{auto, true, []jobctx.Action{deny, allow, allow, allow, allow, ask}},
		{always, true, []jobctx.Action{deny, allow, allow, allow, allow, ask}},
	} {
		for i, autonomy := range columns {
			c := &jobctx.Context{Autonomy: autonomy, Tools: []jobctx.ToolName{"other"}}
			if row.listed {
				c.Tools = append(c.Tools, "tool")
			}
			if autonomy == "none" {
				c = nil
			}
			if got := decide(jobctx.Call{Tool: "tool", Requirement: row.requirement}, job(c)); got != row.want[i] {
				t.Errorf("%q, listed %v, under %q: %s, want %s", row.requirement, row.listed, autonomy, got, row.want[i])
			}
		}
	}
}

func TestZeroValuesGrantNothing(t *testing.T) {
	call := jobctx.Call{Tool: "shell", Requirement: auto, Subjects: []jobctx.Subject{{Kind: jobctx.Free, Text: "true"}}}
	for name, layers := range map[string][]jobctx.Layer{
		"no layer": nil, "zero layer": {{}}, "nil context": {job(nil)}, "zero context": {job(&jobctx.Context{})},
		"nil limit":   {jobctx.NewLimit(jobctx.StepLayer, nil, "shell", "/ws", now)},
		"zero action": {job(&jobctx.Context{Tools: []jobctx.ToolName{"shell"}, Rules: []jobctx.Rule{{Tool: "shell"}}})},
	} {
		if got := decide(call, layers...); got != deny {
			t.Errorf("%s: %s", name, got)
		}
	}
	s := job(nil).Scopes
	if listed, _ := s.Reaches("example.com", 443); listed || s.Reads("/etc") || s.Writes("/ws2") || s.Uses("A") || s.Exec != jobctx.ExecSandbox || !s.Writes("/ws/a") {
		t.Errorf("scopes without a context: %+v", s)
	}
}

func TestRules(t *testing.T) {
	plain := func(text string) jobctx.Subject { return jobctx.Subject{Text: text} }
	opaque, redirect := jobctx.Subject{Kind: jobctx.Opaque}, jobctx.Subject{Kind: jobctx.Redirection, Text: "a.go"}
	for _, tt := range []struct {
		autonomy jobctx.Autonomy
		rules    string
		tool     jobctx.ToolName
		subject  jobctx.Subject
		want     jobctx.Action
	}{
		{"", "allow: shell(git *); deny: shell(git push *)", "shell", plain("git push"), deny},
		{"", "deny: shell(git push *); allow: shell(git *)", "shell", plain("git push"), allow},
		{"", "allow: shell(ls *)", "shell", plain("lsblk"), deny},
		{"", "allow: mcp.*.read_*", "mcp.files.read_text", plain(""), allow},
		{"", "allow: shell(a*a)", "shell", plain("a"), deny},
		{"", "allow: shell(git log)", "shell", plain("git log" + jobctx.AnyWords), deny},
		{"", "allow: shell; deny: shell(git push --force)", "shell", plain("git push" + jobctx.AnyWords + " --force"), deny},
		{"", "allow: shell; deny: shell(ssh-keygen *)", "shell", plain("ssh" + jobctx.AnyWords), allow},
		{"", "allow: shell; deny: shell(git push *); ask: shell(git tag *)", "shell", plain("git " + jobctx.AnyText), deny},
		{"", "allow: shell(eval *)", "shell", opaque, deny},
		{"", "allow: shell; ask: shell(rm *)", "shell", opaque, ask},
		{"", "allow: shell(timeout 5 make *)", "shell", jobctx.Subject{Lead: "timeout 5 ", Text: "make all"}, allow},
		{"", "allow: shell(timeout *)", "shell", jobctx.Subject{Lead: "timeout 5 ", Text: "make all"}, deny},
		{"", "allow: shell(make); deny: shell", "shell", jobctx.Subject{Kind: jobctx.Free, Text: "cd x"}, deny},
		{"", "allow: apply_patch; deny: write_file(*.go)", "apply_patch", plain("a.go"), deny},
		{"", "allow: apply_patch; deny: write_file", "apply_patch", plain("a.go"), allow},
		{"", "allow: write_file(*.go)", "apply_patch", plain("a.go"), deny},
		{"", "allow: shell; ask: apply_patch(*.go)", "shell", redirect, ask},
		{"", "allow: shell; deny: write_file", "shell", redirect, allow},
		{jobctx.Confirm, "allow: shell(make)", "shell", plain("make"), ask},
		{jobctx.Confirm, "allow: shell(make)", "shell", opaque, deny},
		{jobctx.Confirm, "allow: write_file(*.go)", "apply_patch", plain("a.go"), deny},
	} {
		c := &jobctx.Context{Autonomy: tt.autonomy, Rules: rules(t, strings.Split(tt.rules, "; ")...)}
		if got := decide(jobctx.Call{Tool: tt.tool, Requirement: auto, Subjects: []jobctx.Subject{tt.subject}}, job(c)); got != tt.want {
			t.Errorf("[%s] %s %q: %s, want %s", tt.rules, tt.tool, tt.subject.Text, got, tt.want)
		}
	}
}

func TestExpiredContextKeepsOnlyItsDenies(t *testing.T) {
	c := &jobctx.Context{Autonomy: jobctx.Autonomous, Rules: rules(t, "allow: shell", "deny: time"), Scopes: jobctx.Scopes{Secrets: []string{"A"}}, Expires: now}
	l := job(c)
	for tool, want := range map[jobctx.ToolName]jobctx.Action{"echo": allow, "time": deny} {
		if got := decide(jobctx.Call{Tool: tool, Requirement: never}, l); got != want {
			t.Errorf("%s: %s", tool, got)
		}
	}
	shell := jobctx.Call{Tool: "shell", Requirement: auto}
	if decide(shell, l) != deny || l.Scopes.Uses("A") || decide(shell, jobctx.NewLayer("job", c, "/ws", now.Add(-1))) != allow {
		t.Error("it does not expire at its time")
	}
}

func TestLimits(t *testing.T) {
	limit := func(c jobctx.Context) jobctx.Layer { return jobctx.NewLimit(jobctx.StepLayer, &c, "agent", "/ws", now) }
	call := func(tool jobctx.ToolName) jobctx.Call { return jobctx.Call{Tool: tool, Requirement: always} }
	open, listed := limit(jobctx.Context{}), limit(jobctx.Context{Tools: []jobctx.ToolName{}})
	if decide(call("shell"), open) != allow || decide(call("shell"), listed) != deny || decide(call("agent"), listed) != allow {
		t.Error("a limit starts open, is strict with tools, and lists its step's tool")
	}
	some, none := limit(jobctx.Context{Scopes: jobctx.Scopes{Write: []string{"out"}}}), limit(jobctx.Context{Scopes: jobctx.Scopes{Write: []string{}}})
	if !open.Scopes.Writes("/any") || !some.Scopes.Writes("/ws/out/a") || some.Scopes.Writes("/ws/a") || none.Scopes.Writes("/ws/a") || !none.Scopes.Reads("/any") {
		t.Error("a limit's write is the whole list, and starts at the workspace")
	}
	stored, _ := json.Marshal(jobctx.Context{Scopes: jobctx.Scopes{Write: []string{}}})
	if back, err := jobctx.ParseContext(stored); err != nil || back.Write == nil || back.Read != nil {
		t.Errorf("storing lost the difference between empty and omitted: %s", stored)
	}
}

func TestSwayedCallsAskUnlessNamedNarrowly(t *testing.T) {
	for rule, want := range map[string]jobctx.Action{"allow: mcp.*": ask, "allow: mcp.a.b(*)": allow, "allow: mcp.a.b": allow, "allow: *(x*)": allow, "allow: *(*)": ask} {
		call := jobctx.Call{Tool: "mcp.a.b", Requirement: always, Swayed: true, Subjects: []jobctx.Subject{{Text: "x"}}}
		if got := decide(call, job(&jobctx.Context{Rules: rules(t, rule)})); got != want {
			t.Errorf("%s: %s, want %s", rule, got, want)
		}
	}
}

func TestCancels(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"deny: shell(git push *)", "allow: shell(git *)"}: true, {"deny: shell(rm *)", "allow: *"}: true,
		{"allow: shell(git *)", "deny: shell(git push *)"}: false, {"deny: shell", "allow: shell(ls)"}: false,
		{"deny: shell(git *)", "allow: shell(git *x)"}: false, {"deny: *", "allow: shell"}: false,
	} {
		if r := rules(t, pair[0], pair[1]); r[1].Cancels(r[0]) != want {
			t.Errorf("%v: want %v", pair, want)
		}
	}
}

func TestNetworkScope(t *testing.T) {
	s := jobctx.Scopes{Network: []string{"Example.com", "*.wild.test", "db.test:5432", "[::1]:81"}}
	for address, want := range map[string][2]bool{
		"example.com.:443": {true, true}, "example.com:8080": {}, "a.example.com:80": {}, "a.b.wild.test:80": {true, false},
		"wild.test:80": {}, "notwild.test:80": {}, "db.test:5432": {true, true}, "db.test:443": {}, "[::1]:81": {true, true},
	} {
		host, portText, _ := net.SplitHostPort(address)
		port, _ := strconv.Atoi(portText)
		if listed, exactly := s.Reaches(host, port); [2]bool{listed, exactly} != want {
			t.Errorf("%s: %v, %v", address, listed, exactly)
		}
	}
}

func TestEndedJobsStayEnded(t *testing.T) {
	live, ended := []jobctx.State{jobctx.Queued, jobctx.Running, jobctx.Waiting}, []jobctx.State{jobctx.Succeeded, jobctx.Failed, jobctx.Cancelled, jobctx.Skipped, ""}
	for _, from := range ended {
		if !from.Ended() || slices.ContainsFunc(slices.Concat(live, ended), from.CanBecome) {
			t.Errorf("%q can change", from)
		}
	}
	if jobctx.Waiting.CanBecome(jobctx.Running) || jobctx.Queued.CanBecome(jobctx.Succeeded) || !jobctx.Waiting.CanBecome(jobctx.Queued) {
		t.Error("a job runs only by way of the queue, and succeeds only by running")
	}
}
