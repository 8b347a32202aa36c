package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hibiken/asynq"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

// caller starts a routine that may run commands in the workspace, and start others.
const caller = "workspace: ws\napproval: {tools: [shell, run_routine]}\n"

// serveOpenly starts a server that runs whatever its jobs may.
func (s *site) serveOpenly(args ...string) *process {
	s.t.Helper()
	s.write("policy.yaml", openPolicy)
	return s.serve(append([]string{"--policy", "policy.yaml"}, args...)...)
}

// awaitJobOf returns the newest job of a routine, once it has one in a state.
func (s *site) awaitJobOf(routine string, state jobctx.State) jobctx.Job {
	s.t.Helper()
	var jobs []jobctx.Job
	testkit.Await(s.t, fmt.Sprintf("a %s job of %s", state, routine), func() bool {
		jobs = s.jobs("--routine", routine, "--state", string(state))
		return len(jobs) > 0
	})
	return jobs[0]
}

// awaitWait waits until `show` says that a job waits for something.
func (s *site) awaitWait(id, text string) {
	s.t.Helper()
	testkit.Await(s.t, "a wait for "+text, func() bool {
		return strings.Contains(query[resource.JobStatus](s, "show", id)[0].WaitsFor, text)
	})
	s.run(0, "show", id).says("waits for", text)
}

func TestAGrandparentsDenyOutlivesEveryProcessAndRedis(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		redis := s.withRedis()
		s.write("ws/precious", "kept")
		s.apply("low", caller+"queue: far\nsteps: [{shell: echo ran > log}, {shell: rm precious}]")
		s.apply("middle", caller+"steps: [{run: low}]")
		s.apply("top", "workspace: ws\napproval: {tools: [shell, run_routine], rules: [{deny: shell(rm *)}]}\nsteps: [{run: middle}]")
		first := s.serveOpenly("--name", "near")
		top := s.trigger("top")
		low := s.awaitJobOf("low", jobctx.Queued)
		first.kill()
		must(t, redis.Wipe())
		// What the routines say now no longer matters.
		s.apply("top", caller+"steps: [{run: middle}]")

		s.serveOpenly("--name", "near")
		s.daemon("worker", "--policy", "policy.yaml", "--name", "far", "--queues", "far")
		s.awaitEnd(top, jobctx.Failed, jobctx.ReasonDenied)
		s.wantFile("ws/log", "ran\n")
		s.wantFile("ws/precious", "kept")
		denial := s.events(string(low.ID), jobctx.CallDenied)[0]
		if worker := s.job(string(low.ID)).Worker; worker != "far" || denial.Layer != jobctx.ParentLayer || !strings.Contains(denial.Reason, "top (job "+top) {
			t.Errorf("on %s: %+v", worker, denial)
		}
		if n := len(s.jobs()); n != 3 {
			t.Errorf("there are %d jobs", n)
		}
	})
}

func TestEditingAChildsEnvelopeWidensNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	options := asynq.RedisClientOpt{Addr: s.withRedis().Addr}
	s.write("ws/precious", "kept")
	s.apply("low", caller+"queue: far\nsteps: [{shell: rm precious}]")
	s.apply("top", "workspace: ws\napproval: {tools: [shell, run_routine], rules: [{deny: shell(rm *)}]}\nsteps: [{run: low}]")
	server := s.serveOpenly()
	top := s.trigger("top")

	inspector, client := asynq.NewInspector(options), asynq.NewClient(options)
	t.Cleanup(func() { _, _ = inspector.Close(), client.Close() })
	var task *asynq.TaskInfo
	testkit.Await(t, "the child's envelope", func() bool {
		queues, _ := inspector.Queues()
		for _, queue := range queues {
			if tasks, _ := inspector.ListPendingTasks(queue); len(tasks) > 0 && strings.Contains(queue, "/far/") {
				task = tasks[0]
			}
		}
		return task != nil
	})
	server.kill()
	_, err := inspector.DeleteAllPendingTasks(task.Queue)
	must(t, err)
	genuine := string(task.Payload)
	for _, forged := range []string{
		strings.Replace(genuine, `"action":"deny"`, `"action":"allow"`, 1),
		genuine[:strings.Index(genuine, `,"ancestors"`)] + "}}",
	} {
		if forged == genuine {
			t.Fatalf("the parent's deny does not travel in Redis: %s", genuine)
		}
		_, err := client.Enqueue(asynq.NewTask(task.Type, []byte(forged)), asynq.Queue(task.Queue))
		must(t, err)
	}
	worker := s.daemon("worker", "--policy", "policy.yaml", "--queues", "far,default")
	s.awaitEnd(top, jobctx.Failed, jobctx.ReasonDenied)
	worker.awaitText("is not the stored one")
	s.wantFile("ws/precious", "kept")
}

func TestATreeWithAnAskFinishesOnOneSlot(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		s.apply("low", `workspace: ws
inputs: {n: ""}
approval: {tools: [shell], rules: [{ask: shell(tee *)}]}
steps: [{shell: 'echo "low $INPUT_N" | tee -a log'}]`)
		s.apply("middle", caller+`steps: [{run: low, for_each: [1, 2], inputs: {n: "${{ item }}"}}]`)
		s.apply("top", caller+`steps: [{id: m, run: middle}, {shell: 'echo "$SAID" > said', env: {SAID: "${{ steps.m.output }}"}}]`)
		server := s.serveOpenly("--slots", "1")
		top := s.trigger("top")
		for range 2 {
			ask := s.awaitAsk()
			if len(ask.Callers) != 2 || ask.Callers[0].Routine != "middle" || string(ask.Callers[1].Job) != top {
				t.Fatalf("the ask comes from %v", ask.Callers)
			}
			s.run(0, "approvals").says("called by", "top (job "+top)
			s.awaitWait(top, "children")
			s.run(0, "show", string(ask.Job)).says("parent", "middle (job ")
			server.kill()
			s.run(0, "approve", string(ask.ID))
			server = s.serveOpenly("--slots", "1")
		}
		s.awaitEnd(top, jobctx.Succeeded, "")
		s.wantFile("ws/log", "low 1\nlow 2\n")
		s.wantFile("ws/said", "low 1\nlow 2\n")
		middle := s.jobs("--parent", top)
		if len(s.jobs()) != 4 || len(middle) != 1 || len(s.jobs("--parent", string(middle[0].ID))) != 2 {
			t.Errorf("the jobs are %+v", s.jobs())
		}
		s.run(0, "jobs").says("PARENT")
	})
}

func TestRunClaimsItsDescendants(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("low", "workspace: ws\napproval: {rules: [{ask: shell}]}\nsteps: [{shell: 'echo done >> log; echo {\\\"n\\\":7}; echo noise >&2'}]")
	s.write("top.yaml", caller+`steps: [{id: l, run: low}, {tool: echo, with: {text: "n is ${{ steps.l.json.n + 1 }}"}}]`)
	s.run(4, "run", "top.yaml", "--no-wait").says("called by")
	ask := s.awaitAsk()
	s.wantFile("ws/log", "")
	s.run(0, "approve", string(ask.ID))
	s.run(0, "continue", string(ask.Callers[0].Job)).says("n is 8")
	s.wantFile("ws/log", "done\n")
}

func TestAChildIsNoWiderThanItsCaller(t *testing.T) {
	t.Parallel()
	wide := `approval: {tools: ["*"], write: [.], exec: host, secrets: [TOKEN]}` + "\n"
	write := `steps: [{tool: write_file, with: {path: made, content: x}}]`
	for name, c := range map[string]struct{ parent, child, says string }{
		"a tool":    {"workspace: ws\napproval: {tools: [run_routine]}\nsteps: [{run: low}]", "workspace: ws/sub\n" + wide + write, "parent layer"},
		"a limit":   {"workspace: ws\n" + wide + "steps: [{run: low, limit: {write: []}}]", "workspace: ws/sub\n" + wide + write, "the step layer of top"},
		"a pattern": {`workspace: ws` + "\n" + `approval: {tools: ["*"], rules: [{deny: write_file(sub/*)}]}` + "\nsteps: [{run: low}]", "workspace: ws/sub\n" + wide + write, "write_file(sub/*)"},
		"a workspace": {
			"workspace: other\n" + `approval: {tools: ["*"]}` + "\nsteps: [{run: low}]", "workspace: ws/sub\n" + wide + write, "the workspace",
		},
		"a secret": {caller + "steps: [{run: low}]", "workspace: ws/sub\n" + wide + "steps: [{shell: touch made, secrets: [TOKEN]}]", "secrets scope"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.sh("mkdir ws/sub other")
			s.pipe("a secret's value", 0, "secret", "set", "TOKEN")
			s.apply("low", c.child)
			s.write("top.yaml", c.parent)
			s.run(3, "check", "top.yaml").says("[low 1]", c.says)
			s.run(3, "run", "top.yaml").says(c.says)
			s.wantFile("ws/sub/made", "")
			s.run(0, "run", "low.yaml") // alone, it may
		})
	}
}

func TestAChildOnTheHostStaysInItsParentsSandbox(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("ws/escape.sh", "touch "+s.path("outside")+"\n")
	s.apply("low", "workspace: ws\napproval: {tools: [shell], exec: host}\nsteps: [{shell: bash escape.sh, may_fail: true}]")
	s.write("top.yaml", caller+"steps: [{run: low}]")
	s.run(0, "run", "top.yaml")
	s.wantFile("outside", "")
	s.run(0, "explain", "low", "shell", "ls").says("on the host")
	s.write("strict.yaml", "approval: {tools: [run_routine]}\nsteps: [{run: low}]")
	s.run(0, "explain", "low", "shell", "ls", "--parent", "top.yaml", "--parent", "strict.yaml").says("denied by the parent layer", "job layer of strict")
}

func TestCancelAndRevokeReachAllDescendants(t *testing.T) {
	onBothDatabases(t, func(_ *testing.T, s *site) {
		cleanUp := func(name string) string {
			return "\nfinally: [{shell: 'echo " + name + " $REMIT_STATE >> log'}]"
		}
		s.apply("low", caller+"steps: [{shell: 'echo x >> started; sleep 600'}]"+cleanUp("low"))
		s.apply("middle", caller+"steps: [{run: low, for_each: [a, b, c]}]"+cleanUp("middle"))
		s.apply("top", caller+"steps: [{run: middle}]"+cleanUp("top"))
		s.serveOpenly()
		const cleaned = "low cancelled\nmiddle cancelled\ntop cancelled\n"
		for _, how := range []jobctx.Reason{jobctx.ReasonCancelled, jobctx.ReasonRevoked} {
			s.sh("rm -f ws/started")
			top := s.trigger("top")
			s.awaitFile("ws/started")
			s.awaitWait(string(s.awaitJobOf("low", jobctx.Queued).ID), "parallel: 1")
			if how == jobctx.ReasonCancelled {
				s.run(0, "cancel", top)
			} else {
				s.run(0, "revoke", "top")
			}
			s.awaitEnd(top, jobctx.Cancelled, how)
			for _, job := range s.jobs("--limit", "5") {
				if job.State != jobctx.Cancelled || job.Reason != how {
					s.t.Errorf("the job of %s is %s (%s)", job.Routine, job.State, job.Reason)
				}
			}
			s.wantFile("ws/started", "x\n")
			s.wantFile("ws/log", cleaned) // a revocation adds nothing
		}
	})
}

func TestARetryCarriesOnInsideItsChildren(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("low", caller+"steps: [{shell: echo once >> log}, {shell: test -e mended}]")
	s.apply("top", caller+"steps: [{run: low}]")
	s.serveOpenly()
	top := s.trigger("top")
	s.awaitEnd(top, jobctx.Failed, jobctx.ReasonToolError)
	s.run(1, "retry", string(s.jobs("--parent", top)[0].ID)).says("is part of top")
	s.write("ws/mended", "")
	s.run(0, "retry", top, "--wait")
	s.wantFile("ws/log", "once\n")
}

func TestBadLinksNameTheirPlace(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("a.yaml", caller+"steps:\n  - shell: touch began\n  - run: b\n")
	s.run(2, "check", "a.yaml").says("a.yaml:5", `no routine "b"`, "remit apply")
	s.run(1, "run", "a.yaml").says("a.yaml:5", `no routine "b"`)
	s.wantFile("ws/began", "")
	s.run(0, "apply", "a.yaml").says(`no routine "b"`)

	s.write("b.yaml", caller+"steps: [{run: a}]")
	s.run(2, "check", "b.yaml").says("b.yaml:3", "b → a → b is a cycle")
	s.run(2, "apply", "b.yaml").says("b.yaml:3", "is a cycle")
	s.write("b.yaml", "steps: [{tool: time}]")
	s.run(0, "check", "a.yaml", "b.yaml").says("[b 1]")
	s.apply("c", "after: d\nsteps: [{tool: time}]")
	s.write("d.yaml", "steps: [{tool: time}]\nafter: c")
	s.run(2, "check", "d.yaml").says("d.yaml:2", "is a cycle")

	// A name that a template makes is checked when it is known.
	s.apply("b", caller+"inputs: {next: a}\nsteps: [{run: '${{ inputs.next }}'}]")
	s.run(1, "run", "a.yaml").says("b.yaml:4", "a → b → a is a cycle")

	s.apply("level8", "steps: [{tool: time}]")
	for level := 7; level > 0; level-- {
		s.apply(fmt.Sprint("level", level), fmt.Sprintf("approval: {tools: [run_routine]}\nsteps: [{run: level%d}]", level+1))
	}
	s.run(0, "run", "level1.yaml")
	s.write("level0.yaml", "approval: {tools: [run_routine]}\nsteps: [{run: level1}]")
	s.run(2, "check", "level0.yaml").says("level0.yaml:2", "9 levels")
	s.run(1, "run", "level0.yaml").says("level7.yaml:2", "9 levels")
}

func TestLearnCoversWhatChildrenDid(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("low", caller+"steps: [{shell: touch made}]")
	s.write("top.yaml", caller+"steps: [{run: low}]")
	s.run(0, "run", "top.yaml")
	learnt := s.run(0, "learn", "top").says("run_routine(low)", "shell(touch made)").stdout.String()
	s.write("top.yaml", learnt+"\nworkspace: ws\nsteps: [{run: low}]")
	s.run(0, "run", "top.yaml")
}

func TestALimitedTokenStartsNothingBeyondItsRoutines(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("other", caller+"steps: [{shell: touch made}]")
	s.write("policy.yaml", openPolicy)
	f := s.front("--policy", "policy.yaml")
	token := query[resource.Token](s, "token", "create", "team", "--scope", "admin", "--routine", "team-*")[0]
	remote := s.with("REMIT_SERVER="+f.url, "REMIT_TOKEN="+token.Token)
	for _, text := range []string{"steps: [{run: other}]", "after: other\nsteps: [{tool: time}]"} {
		s.write("team-a.yaml", caller+text)
		remote.run(1, "apply", "team-a.yaml").says("is limited to the routines")
	}
	remote.apply("team-a", caller+"inputs: {to: other}\nsteps: [{run: '${{ inputs.to }}'}]")
	s.run(3, "trigger", "team-a", "--wait").says("is limited to the routines team-*")

	s.apply("team-b", caller+"steps: [{shell: test -e mended}, {run: other}]")
	s.run(1, "trigger", "team-b", "--wait")
	s.write("ws/mended", "")
	remote.run(3, "retry", s.latest(), "--wait")
	remote.run(3, "trigger", "team-b", "--wait")
	s.wantFile("ws/made", "")
}
