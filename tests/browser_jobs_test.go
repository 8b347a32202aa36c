package tests

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"

	"github.com/remit-run/remit/jobctx"
	model "github.com/remit-run/remit/tests/internal/modelserver"
)

const holdingStep = "{shell: 'until [ -e go ]; do sleep 0.1; done'}"

func TestABuildsPage(t *testing.T) {
	t.Parallel()
	s := newScripted(t, writeAll(map[string]string{"sum.sh": "echo '<b>5</b>'\n", "test a&b.sh": "bash sum.sh | grep 5\n"}), model.Say("It adds up."))
	s.run(0, "build", "Add two numbers.", "--model", "anthropic/m", "--out", "out")
	f := s.front()
	b := f.browse()
	b.open(f.url + "/jobs/" + s.latest())
	b.await("#build", "the check passed")
	b.await("#calls .remark", "phase: plan")
	b.want(`[...document.querySelectorAll(".said blockquote")].map(said => said.innerText)`, "Here are the files.,It adds up.")
	b.lacks("#output-1", "It adds up")
	b.look("build")
	if archive := b.fetch("#build a[download]"); !strings.HasPrefix(archive, "200 application/gzip\n\x1f") {
		t.Errorf("the download is %.60q", archive)
	}
	if report := b.fetch("#build a[href$='remit-report.json']"); !strings.HasPrefix(report, "200 ") || !strings.Contains(report, "sum.sh") {
		t.Errorf("the report is %s", report)
	}
	b.want("document.querySelectorAll('.files a').length", "2")
	if page := b.fetch(".files li:last-child a"); !strings.Contains(page, "bash sum.sh | grep 5") {
		t.Errorf("the second file's page is %s", page)
	}
	b.tap(".files a")
	b.await("#file", "echo '<b>5</b>'")
	b.look("file")
	if file := b.fetch("a[download]"); file != "200 application/octet-stream\necho '<b>5</b>'\n" {
		t.Errorf("the file is %q", file)
	}
	f.signInWith("--name", "other", "--routine", "other").call("GET /jobs/"+s.latest()+"/file?path=sum.sh", "").is(http.StatusNotFound).lacks("echo")
}

func TestAQueuedJobSaysWhy(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("flaky", caller+"steps: [{shell: exit 1, retries: 1, backoff: 1h}]")
	s.apply("slow", caller+"overlap: queue\nsteps: ["+holdingStep+", {shell: echo never reached}]\nfinally: [{shell: echo tidied}]")
	s.apply("quiet", quietRoutine)
	s.write("policy.yaml", openPolicy)
	f := s.front("--slots", "1", "--policy", "policy.yaml")
	b := f.browse()
	b.open(f.url + "/jobs/" + s.trigger("flaky"))
	b.await("#why", "the end of a backoff")
	b.count("#why time, #why a[href='#call-1']", 2)

	first := s.trigger("slow")
	s.awaitJobOf("slow", jobctx.Running)
	b.open(f.url + "/jobs/" + s.trigger("quiet"))
	b.await("#why", "a free slot")
	b.count("#occupants a[href$='"+first+"']", 1)
	b.look("job-queued")
	b.open(f.url + "/jobs/" + s.trigger("slow"))
	b.await("#why", "do not overlap")
	b.tap("#why a")
	b.await(".lead", first)

	b.tap("#cancel button")
	b.await("#state", "cancelled")
	b.await("#call-1 .badge", "cancelled")
	b.await("#call-2", "echo never reached")
	b.await("#call-2 .badge", "not run")
	b.lacks("#calls", "failed")
	b.want("document.querySelector('#finally .count').innerText", "the steps had ended as cancelled")
}

func TestAKilledWorkerStaysOnThePages(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.withRedis()
	s.apply("r", caller+"steps: [{shell: touch began}, "+holdingStep+"]")
	f := s.front("--slots", "0")
	s.write("policy.yaml", openPolicy)
	worker := s.daemon("worker", "--policy", "policy.yaml", "--name", "doomed")
	b := f.browse()
	id := s.trigger("r")
	b.open(f.url + "/jobs/" + id)
	b.await("#call-2 .badge", "running")
	worker.kill()
	b.await("#notices", "The worker doomed died")
	b.await("#call-2 .badge", "interrupted")

	s.sql("UPDATE workers SET heartbeat = heartbeat - 2 * 3600 * 1000")
	b.open(f.url + "/workers")
	b.await("main", "It has died")
	b.await("main", "heard 2 h ago")
	b.count("main a[href$='"+id+"']", 1)
	b.look("workers")
	f.signInWith("--name", "other", "--routine", "other").call("GET /workers", "").is(http.StatusOK, "doomed").lacks(id)
	s.run(0, "cancel", id)
	b.await("main", "No worker is running")
}

func TestOutputAndTheWholeLog(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("ws/talk.sh", `printf '\033[3'; sleep 0.3; printf '1mred\033[0m\n'; seq 3000
until [ -e go ]; do sleep 0.1; done; seq 3001 9000; exit 7`)
	s.apply("r", "workspace: ws\napproval: {rules: [{allow: shell(bash *)}]}\nsteps: [{shell: bash talk.sh, may_fail: true}, {shell: touch refused}]")
	f := s.front()
	b := f.browse()
	b.open(f.url + "/jobs/" + s.trigger("r"))
	b.await("#output-1", "3000")
	b.lacks("#output-1", "[31m")
	const output = "document.querySelector('#output-1')"
	b.holds(output + ".scrollTop = -500")
	before := b.value(output + ".scrollTop + " + output + ".innerText")
	s.write("ws/go", "")
	b.await("#state", "failed")
	if b.value(output+".scrollTop + "+output+".innerText") != before {
		t.Error("the output moved while it was scrolled up")
	}
	b.holds(output + ".scrollTop = 0")
	b.await("#output-1", "9000")

	httpAnswer{t: t, request: "the log", body: b.fetch("#calls-title a")}.
		is(0, "\nred\n1\n", "9000\n[1] failed", "exit status 7", "[2] denied by the job layer", "allow: shell(touch", "[job] failed: denied").lacks("\x1b", `\x1b`)

	// A retry would meet the same refusal, so the page offers a new run.
	b.await("#anew", "A retry keeps the old context")
	s.apply("r", "workspace: ws\napproval: {rules: [{allow: shell(bash *)}, {allow: shell(touch *)}]}\nsteps: [{shell: touch refused}]")
	b.tap("#retry button")
	b.await(".lead", "retries")
	b.await("#anew", "context has changed since")
	b.look("job-refused")
	if s.exists("ws/refused") {
		t.Fatal("the refused call ran")
	}
	b.tap("#anew button")
	b.await("#state", "succeeded")
	if !s.exists("ws/refused") {
		t.Error("the new run did not make the call")
	}
}

func TestAWorkflowsPages(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("export", caller+"inputs: {tenant: none}\nsteps: [{shell: 'sleep 0.2; test \"$INPUT_TENANT\" != b'}]")
	s.apply("nightly", `
schedule: "0 2 * * *"
lock: warehouse
expect: {success_every: 26h}
workspace: ws
approval:
  tools: [shell, remember]
  rules: [{allow: run_routine(export)}, {ask: shell(git push *)}, {deny: shell(rm *), reason: keep the files}, {ask: echo, where: {text: urgent*}}]
steps:
  - remember: {cursor: "41"}
  - {id: rows, tool: echo, with: {text: "${{ item }} after ${{ state.cursor }}"}, for_each: "${{ inputs.rows }}"}
  - wait: 1s
  - {run: export, for_each: [a, b, c], parallel: 2, inputs: {tenant: "${{ item }}"}}
finally: [{shell: echo tidied}]
inputs: {rows: "[1]"}
`)
	s.apply("report", "after: nightly\nschedule: '@daily'\n"+quietRoutine)
	s.write("policy.yaml", openPolicy)
	f := s.front("--policy", "policy.yaml")
	b := f.browse()
	id := s.trigger("nightly", "--input", "rows="+s.sh("seq 120"))
	b.open(f.url + "/jobs/" + id)
	b.await("#state", "failed")
	b.await("#call-2 .tallies", "120 succeeded")
	b.count("#call-2 li", 8)
	b.await("#call-4 .tallies", "1 failed")
	b.await("#finally", "ended as failed")
	b.await("#output-5", "tidied")
	b.count("#children li", 3)
	b.await("#timeline .legend", "for its children")
	b.await("#timeline .legend", "for a time")
	b.count("#timeline a[href^='/jobs/']", 3)
	b.count("#timeline .nested a[href^='#call-2']", 8)
	b.want(`(row => [row.querySelectorAll(".wait").length, row.innerText.includes("wait")])(document.querySelector("#timeline li:has([href='#call-3'])"))`, "1,true")
	b.count("#timeline li:has([href='#call-2']) .wait", 0)
	b.want(`(time => (time.textContent = "59 min 59 s", time.scrollWidth <= time.clientWidth))(document.querySelector(".chart li > .faint"))`, "true")
	b.look("workflow")
	b.open(f.url + "/jobs/" + id + "?step=2&skip=70")
	b.count("#call-2 li", 50)
	b.await("#call-2 li:last-child", "120")

	b.tap("[id='call-4[2]'] a")
	b.await("#lineage", "nightly")
	b.await("#notices", "A child is not retried alone")
	b.count("#retry", 0)

	b.open(f.url + "/routines/nightly")
	for selector, text := range map[string]string{
		"#chain li": "nightly runs export", "#chain li:last-child": "report starts after each success of nightly", "#controls": "warehouse",
		"#permits dd": "start the routine export", "#permits dd:nth-of-type(3)": "run rm * (keep the files)", "#permits": "It reaches no host",
		"#permits dd:nth-of-type(2)": `use the tool echo, where {"text":"urgent*"}`, "#remembered": "cursor=41",
	} {
		b.await(selector, text)
	}
	b.look("routine-workflow")
	b.tap("#remembered button")
	b.count("#remembered", 0)
	b.open(f.url + "/routines/export")
	b.await("#chain", "nightly runs export")

	b.open(f.url + "/routines/report")
	b.fill("[name=from]", "2024-03-05")
	b.fill("[name=to]", "2024-03-01")
	b.tap("#backfill button")
	b.await("#refusal", "swap them")
	b.fill("[name=to]", "2024-03-07")
	b.tap("#backfill button")
	b.await("#progress", "3 of 3 jobs ended")
}

func TestALongJobsPageComesBeforeItsCalls(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("wide", `
inputs: {rows: ""}
steps: [{tool: echo, with: {text: "${{ item }}"}, for_each: "${{ inputs.rows }}", parallel: 64}]`)
	f := s.front()
	b := f.browse()
	id := s.trigger("wide", "--wait", "--input", "rows="+s.sh("seq 1100"))
	f.signIn("read").call("GET /jobs/"+id, "").is(200, "succeeded", "Show the calls").lacks("1100 succeeded")
	b.open(f.url + "/jobs/" + id)
	b.await("#call-1 .tallies", "1100 succeeded")
	b.count("#deferred", 0)
	b.await("#timeline", "the whole job")
}

func TestALongJobsCallsFollowAfterAFailure(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("wide", asksOfTouch+`inputs: {rows: ""}
steps:
  - {tool: echo, with: {text: "${{ item }}"}, for_each: "${{ inputs.rows }}", parallel: 64}
  - {shell: touch $ITEM, for_each: [last]}`)
	f := s.front()
	b := f.browse()
	page := f.url + "/jobs/" + s.trigger("wide", "--input", "rows="+s.sh("seq 1100"))
	s.awaitAsk()

	release := b.holdScripts()
	b.holds(fmt.Sprintf("location.href = %q", page+"#call-2%5b1%5d"))
	b.untilLoading("document.querySelector('#deferred')")
	b.block(page)
	release()
	b.await("#deferred", "could not be fetched")
	b.fill("textarea", "typed meanwhile")
	b.holds("scrollTo(0, document.body.scrollHeight)")
	b.until("scrollY > 100")
	b.inView("#stale")
	b.holds("scrollTo(0, 0)")

	b.block()
	b.await("#call-1 .tallies", "1100 succeeded")
	b.inView("[id='call-2[1]']")
	b.until("document.querySelector('#stale').hidden")
	b.tap("button[value=approve]")
	b.await("#state", "succeeded")
	b.await(".given", "typed meanwhile")
}

func TestFindingJobs(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("export", "inputs: {tenant: none}\n"+quietRoutine)
	s.apply("refused", "steps: [{shell: touch x}]")
	f := s.front()
	old, recent, acme := s.trigger("refused"), s.trigger("refused"), s.trigger("export", "--input", "tenant=Acme & Co")
	s.pipe(strings.Repeat("{}\n", 600), 0, "trigger", "export", "--batch", "-", "--wait")
	s.sql("UPDATE jobs SET created_at = 1709335800000, ended_at = 1709335800000 WHERE id = '" + old + "'") // 1 March 2024, 23:30 UTC
	b := f.browse()
	b.do(send(emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Tokyo"}))
	finds := func(ids ...string) {
		t.Helper()
		b.until(`!document.querySelector("#further") && [...document.querySelectorAll("#jobs li")].map(li => li.id.slice(4)).join() == "` + strings.Join(ids, ",") + `"`)
	}
	b.open(f.url + "/jobs")
	b.tap("#failed-lately")
	finds(recent)
	b.look("jobs-found")
	for text, ids := range map[string][]string{"tenant=acme &": {acme}, "REFUS": {recent, old}, acme[14:]: {acme}, "100%": nil} {
		b.open(f.url + "/jobs")
		b.fill("[name=q]", text)
		b.tap("#search button")
		finds(ids...)
	}
	b.open(f.url + "/jobs")
	b.fill("[name=reason]", "denied")
	b.tap("#search button")
	finds(recent, old)
	b.fill("[name=until]", "2024-03-01")
	b.tap("#search button")
	finds()
	b.open(f.url + "/jobs?state=failed&since=2024-03-02&until=" + time.Now().AddDate(0, 0, 2).Format(time.DateOnly))
	finds(recent, old) // in Tokyo it was the 2nd
	b.open(f.url + "/jobs/" + old)
	b.await(".lead", "2 Mar 2024, 08:30")
	b.open(f.url + "/routines?q=port")
	b.count("#routines li", 1)
}
