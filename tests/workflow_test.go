package tests

import (
	"encoding/hex"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

const shellOnly = "workspace: ws\napproval: {tools: [shell, write_file, notify, remember]}\n"

func TestItemsAreDataAndAllRun(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("ws/list", "a b\n$(touch pwned); touch pwned\nbad\n${{ inputs.x }}\n")
	s.write("r.yaml", shellOnly+`steps:
  - {id: list, shell: cat list; echo noise >&2}
  - shell: 'echo "$ITEM" >> log; [ "$ITEM" != bad ] || [ -e mended ]'
    for_each: ${{ steps.list.stdout }}
  - shell: echo end >> log`)
	s.run(1, "run", "r.yaml").says("1 of 4 items failed; item 3: exit status 1")
	s.wantFile("ws/log", s.read("ws/list"))
	s.wantFile("ws/pwned", "")
	s.run(0, "show", s.latest()).says("2[3]", "for bad")

	s.write("ws/mended", "")
	s.run(0, "retry", s.latest())
	s.run(0, "continue", s.latest())
	s.wantFile("ws/log", s.read("ws/list")+"bad\nend\n")
}

func TestParallelIsReachedAndNotPassed(t *testing.T) {
	t.Parallel()
	// Each call waits until three have begun, and notes how many are under way.
	const meet = `'touch in.$ITEM began.$ITEM; until [ $(ls began.* | wc -l) -ge 3 ]; do sleep 0.02; done; ls in.* | wc -l >> seen; rm in.$ITEM'`
	for name, steps := range map[string]string{
		"commands": "steps: [{shell: " + meet + ", for_each: '${{ 1..7 }}', parallel: 3}]",
		"children": "steps: [{run: low, inputs: {n: '${{ item }}'}, for_each: '${{ 1..7 }}', parallel: 3}]",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.apply("low", caller+"inputs: {n: ''}\nenv: {ITEM: '${{ inputs.n }}'}\nsteps: [{shell: "+meet+"}]")
			s.write("r.yaml", caller+steps)
			s.run(0, "run", "r.yaml")
			if seen := strings.Fields(s.read("ws/seen")); len(seen) != 7 || strings.ContainsAny(s.read("ws/seen"), "4567") {
				t.Errorf("under way at once: %v", seen)
			}
		})
	}
}

func TestEachItemIsDecidedAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("r.yaml", `workspace: ws
approval: {rules: [{allow: write_file}, {deny: write_file(b)}, {ask: write_file(c)}, {ask: write_file(d)}]}
steps:
  - {tool: write_file, with: {path: "${{ item }}", content: x}, for_each: [a, b, c, d, e, f], if: item != "f", may_fail: true}`)
	s.run(3, "check", "r.yaml").says("write_file(b)")
	s.run(4, "run", "r.yaml", "--no-wait")
	s.run(0, "deny", string(s.awaitAsk().ID))
	s.run(4, "continue", s.latest(), "--no-wait")
	s.run(0, "approve", string(s.awaitAsk().ID))
	s.run(3, "continue", s.latest()).says("2 of 6 items failed")
	if made := s.sh("ls ws | xargs"); made != "a d e" {
		t.Errorf("it made %q", made)
	}
}

func TestValuesAreWholeOrTheStepSaysWhy(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	save := func(path, text string) string {
		return "\n  - {tool: write_file, with: {path: " + path + ", content: '" + text + "'}"
	}
	s.write("r.yaml", shellOnly+`steps:
  - {id: long, shell: 'seq 100000; echo warning >&2; exit 3', may_fail: true}
  - {id: each, shell: 'echo "{\"n\": $ITEM}"', for_each: [1, 2]}`+
		save("whole", "${{ steps.long.stdout }}")+"}"+
		save("rest", "${{ steps.long.stderr }} ${{ steps.long.exit_code }} ${{ map(steps.each.json, .n) }}")+", if: long.failed && steps.long.exit_code == 3}"+
		save("cut", "${{ steps.long.output }}")+"}")
	s.run(0, "run", "r.yaml").says("warning: steps.long.output was cut")
	s.wantFile("ws/whole", s.sh("seq 100000"))
	s.wantFile("ws/rest", "warning 3 [1,2]")

	for command, want := range map[string]string{
		"head -c 11000000 /dev/zero | tr '\\\\0' 1": "over 10 MiB",
		`printf '\\377'`:                  "not UTF-8",
		"echo words":                      "is not JSON",
		"echo {}":                         "not a list",
		"seq -s, 10001 | sed 's/.*/[&]/'": "has 10001 items",
	} {
		s.write("r.yaml", shellOnly+"steps:\n  - {id: a, shell: \""+command+"\"}\n  - {shell: touch made, for_each: '${{ steps.a.json }}'}")
		s.run(1, "run", "r.yaml").says("r.yaml:5", want)
		s.wantFile("ws/made", "")
	}
}

func TestKeptStreamsAreNotStoredInTheClear(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const value = "a-secret-that-a-step-prints"
	s.pipe(value, 0, "secret", "set", "TOKEN")
	s.write("r.yaml", `approval: {tools: [shell], secrets: [TOKEN]}
steps:
  - {id: a, shell: 'echo "$TOKEN"', secrets: [TOKEN]}
  - wait: 60ms
  - {shell: '[ "$ITEM" = "$TOKEN" ]', for_each: "${{ steps.a.stdout }}", secrets: [TOKEN]}
  - {tool: echo, with: {text: "${{ int(steps.a.stdout) }}"}, may_fail: true}`)
	if text := s.run(0, "run", "r.yaml").text() + s.sh(`cat "$REMIT_DATA"/remit.db*`); strings.Contains(text, value) {
		t.Error("the secret was shown or stored")
	}
}

func TestFinallyRunsOnceHoweverTheStepsEnd(t *testing.T) {
	t.Parallel()
	const finally = `
finally:
  - shell: 'echo "$REMIT_STATE $REMIT_REASON" >> log; test ! -e break'
  - {shell: echo undo >> log, if: '!work.skipped && job.state != "succeeded"'}`
	for name, c := range map[string]struct {
		routine, log string
		status       int
	}{
		"success":       {"steps: [{id: work, shell: 'true'}]", "succeeded \n", 0},
		"failure":       {"steps: [{id: work, shell: 'false'}]", "failed tool_error\nundo\n", 1},
		"earlier":       {"steps: [{shell: 'false'}, {id: work, shell: 'true'}]", "failed tool_error\n", 1},
		"timeout":       {"timeout: 300ms\nsteps: [{id: work, shell: sleep 600}]", "failed timeout\nundo\n", 1},
		"denial":        {"steps: [{id: work, tool: read_file, with: {path: x}}]", "failed denied\nundo\n", 3},
		"its own fault": {"steps: [{id: work, shell: touch break}]", "succeeded \n", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.write("r.yaml", shellOnly+c.routine+finally)
			s.run(c.status, "run", "r.yaml")
			s.wantFile("ws/log", c.log)
		})
	}
	t.Run("Ctrl-C", func(t *testing.T) {
		t.Parallel()
		s := newSite(t)
		s.write("r.yaml", shellOnly+"steps: [{id: work, shell: 'echo x > began; sleep 600'}]"+finally)
		p := s.start("run", "r.yaml")
		s.awaitFile("ws/began")
		p.signal(syscall.SIGINT)
		p.exits(1)
		s.wantFile("ws/log", "cancelled cancelled\nundo\n")
	})
	t.Run("a denied ask", func(t *testing.T) {
		t.Parallel()
		s := newSite(t)
		s.write("r.yaml", shellOnly+"steps: [{approve: Go on?}, {id: work, shell: touch made}]"+finally)
		s.run(4, "run", "r.yaml", "--no-wait").says("Go on?")
		s.run(1, "approve", string(s.awaitAsk().ID), "--always")
		s.run(0, "deny", string(s.awaitAsk().ID))
		s.run(3, "continue", s.latest())
		s.wantFile("ws/log", "failed approval_denied\n")
		s.wantFile("ws/made", "")
	})
	t.Run("its own timeout", func(t *testing.T) {
		t.Parallel()
		s := newSite(t)
		s.write("r.yaml", shellOnly+"finally_timeout: 200ms\nsteps: [{tool: time}]\nfinally: [{shell: sleep 600}]")
		s.run(1, "run", "r.yaml").says("in finally", "finally_timeout of 200ms")
	})
}

func TestFinallyAndAWaitOutlastACrash(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		s.apply("r", shellOnly+`steps: [{shell: echo a >> log}, {wait: 1h}, {shell: echo never >> log}]
finally: [{shell: echo b >> log}, {wait: 3s}, {shell: echo c >> log}]`)
		s.apply("quick", "steps: [{tool: time}]")
		server := s.serveOpenly("--slots", "1")
		id := s.trigger("r")
		s.awaitWait(id, "until")
		s.run(0, "trigger", "quick", "--wait") // the slot is free
		server.kill()
		server = s.serveOpenly()
		s.start("cancel", id)
		testkit.Await(t, "the wait in finally", func() bool { return len(s.events(id, jobctx.JobParked)) == 2 })
		server.kill()
		s.run(1, "cancel", id).says("is running its finally")
		s.serveOpenly()
		s.awaitEnd(id, jobctx.Cancelled, jobctx.ReasonCancelled)
		s.wantFile("ws/log", "a\nb\nc\n")
		starts := s.events(id, jobctx.CallStart)
		if len(starts) != 5 || starts[4].Time.Sub(starts[3].Time) < 2990*time.Millisecond {
			t.Errorf("the calls are %+v", starts)
		}
	})
}

func TestALockIsTakenInOrder(t *testing.T) {
	onBothDatabases(t, func(_ *testing.T, s *site) {
		locked := caller + "lock: db\ninputs: {n: ''}\n"
		s.apply("inner", locked+"steps: [{shell: echo inner >> log}]")
		s.apply("first", locked+"steps: [{shell: echo first >> log}, {approve: Go on?}, {run: inner}]\nfinally: [{shell: echo end >> log}]")
		s.apply("next", locked+"steps: [{shell: 'echo $INPUT_N >> log; sleep 0.1; echo $INPUT_N >> log'}]")
		s.serveOpenly()
		s.daemon("worker", "--policy", "policy.yaml", "--name", "second")
		first := s.trigger("first")
		ask := s.awaitAsk()
		var last string
		for _, n := range []string{"1", "2", "3"} {
			last = s.trigger("next", "--input", "n="+n)
		}
		s.awaitWait(last, "the lock db, which first (job "+first+") holds")
		s.run(0, "approve", string(ask.ID))
		s.awaitEnd(last, jobctx.Succeeded, "")
		s.wantFile("ws/log", "first\ninner\nend\n1\n1\n2\n2\n3\n3\n")
	})
}

func TestShowSaysWhatAQueuedJobWaitsFor(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("flaky", shellOnly+"steps: [{shell: 'false', retries: 1, backoff: 1h}]")
	s.apply("long", shellOnly+"overlap: queue\nsteps: [{shell: 'echo x > began; sleep 600'}]")
	s.apply("quick", "steps: [{tool: time}]")
	s.serveOpenly("--slots", "1")
	s.awaitWait(s.trigger("flaky"), "backoff")
	running := s.trigger("long")
	s.awaitFile("ws/began")
	s.awaitWait(s.trigger("quick"), "a free slot")
	s.run(0, "show", s.trigger("long")).says("after job "+running, "overlap")
}

func TestRememberAndAfter(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		s.apply("watch", shellOnly+`steps:
  - {id: now, shell: cat version}
  - {shell: echo changed >> log, if: state.version != steps.now.output}
  - remember: {version: "${{ steps.now.output }}", runs: '${{ int(state.runs ?? "0") + 1 }}'}`)
		s.apply("follower", "workspace: ws\nafter: watch\napproval: {rules: [{allow: shell(echo *)}]}\nsteps: [{shell: echo followed >> followed}]")
		s.write("policy.yaml", openPolicy)
		f := s.front("--policy", "policy.yaml")
		s.run(1, "trigger", "watch", "--wait") // there is no version yet
		for _, version := range []string{"", "1", "1"} {
			s.write("ws/version", version)
			s.run(0, "trigger", "watch", "--wait")
		}
		s.wantFile("ws/log", "changed\nchanged\n")
		if state := query[resource.Remembered](s, "state", "watch"); len(state) != 2 || state[0].Value != "3" || state[1].Value != "1" {
			t.Errorf("it remembers %+v", state)
		}
		s.run(0, "state", "watch", "--forget", "version")
		s.run(1, "state", "watch", "--forget", "version").says("remembers no")
		s.run(0, "trigger", "watch", "--wait")
		s.wantFile("ws/log", "changed\nchanged\nchanged\n")

		testkit.Await(t, "the followers", func() bool { return len(s.jobs("--routine", "follower", "--state", "succeeded")) == 4 })
		follower := s.jobs("--routine", "follower")[0]
		if s.wantFile("ws/followed", strings.Repeat("followed\n", 4)); follower.Trigger != jobctx.ByAfter || follower.Parent != "" {
			t.Errorf("%+v", follower)
		}
		f.call("GET /metrics", "", s.bearer("read")).is(200, `remit_routine_last_success_timestamp_seconds{routine="watch"}`)
	})
}

func TestStrictBashEnvAndExtends(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("routines/base.yaml", `workspace: ../ws
bash: strict
env: {A: base, B: base}
approval: {tools: [shell], rules: [{deny: shell(rm *)}]}`)
	s.write("routines/r.yaml", `extends: base.yaml
x-note: &note {shell: 'echo $A $B $C $REMIT_SCHEDULED_AT >> log'}
env: {B: own}
approval: {rules: [{allow: shell(rm scratch)}]}
steps:
  - {<<: *note, env: {C: step}}
  - {shell: 'false | true; echo lost >> log', may_fail: true}
  - shell: touch scratch; rm scratch
  - shell: rm log`)
	s.run(3, "run", "routines/r.yaml")
	s.wantFile("ws/log", "base own step "+s.job(s.latest()).CreatedAt.UTC().Format(time.RFC3339)+"\n")

	s.serveOpenly("--routines", "routines")
	if stored := query[resource.Routine](s, "routines"); len(stored) != 1 || stored[0].Bash != jobctx.StrictBash {
		t.Fatalf("the folder has %+v", stored)
	}
	s.write("routines/base.yaml", "description: changed")
	testkit.Await(t, "the base's change", func() bool { return query[resource.Routine](s, "routines")[0].Description == "changed" })
	s.run(0, "apply", "routines")
	must(t, os.WriteFile(s.path("routines/base.yaml"), []byte("\nretires: 1"), 0o644))
	s.run(2, "check", "routines/r.yaml").says("base.yaml:2", "unknown key")
}

func TestExpectTellsOnce(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		phone := newEndpoint(t).up()
		s.write("server.yaml", "targets: {phone: {url: '"+phone.url("topic")+"'}}")
		s.apply("silent", "expect: {success_every: 100ms}\nsteps: [{tool: time}]")
		s.apply("fine", "expect: {success_every: 1h, finish_within: 1h}\nsteps: [{wait: 1h}]")
		s.apply("paused", "expect: {success_every: 100ms}\nsteps: [{tool: time}]")
		s.run(0, "pause", "paused")
		s.apply("slow", "expect: {finish_within: 100ms}\nsteps: [{wait: 1h}]")
		s.serve("--settings", "server.yaml")
		s.serve("--settings", "server.yaml")
		phone.await("no job has succeeded yet")
		s.trigger("fine")
		s.trigger("slow")
		phone.await("expected to finish within 100ms")
		s.run(0, "trigger", "silent", "--wait")
		phone.await("its last success was at")
		for text, want := range map[string]int{"no job has succeeded yet": 1, "expected to finish": 1, "fine": 0, "paused": 0} {
			phone.wantCount(text, want)
		}
	})
}

func TestAWebhooksWhenAndTheMarkOnState(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("hooked", `webhook: {secret: KEY, when: 'inputs.event == "push" && fromJSON(inputs.body).ref == "main"'}
approval: {tools: [remember]}
steps: [{approve: "Was it ${{ state.seen }}?", if: 'inputs.event == ""'}, {remember: {seen: "${{ inputs.body }}"}}]`)
	s.pipe("the key", 0, "secret", "set", "KEY")
	f := s.front()
	deliver := func(event, body string) httpAnswer {
		return f.call("POST /hooks/hooked", body, "X-Hub-Signature-256: sha256="+hex.EncodeToString(hmacOf("the key", body)),
			"X-GitHub-Delivery: "+event+body, "X-GitHub-Event: "+event)
	}
	deliver("star", "no JSON").is(200, "skipped")
	deliver("push", `{"ref": "dev"}`).is(200, "skipped")
	deliver("push", "still no JSON").is(422, "no job was started")
	if jobs := s.jobs(); len(jobs) > 0 {
		t.Fatalf("it made %+v", jobs)
	}
	s.awaitEnd(string(decoded[jobctx.Job](deliver("push", `{"ref": "main"}`).is(200)).ID), jobctx.Succeeded, "")
	s.trigger("hooked")
	if ask := s.awaitAsk(); !ask.Untrusted || ask.Summary != `Was it {"ref": "main"}?` {
		t.Errorf("the reader asks %+v", ask)
	}
}
