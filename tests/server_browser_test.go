package tests

import (
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/remit-run/remit/jobctx"
	model "github.com/remit-run/remit/tests/internal/modelserver"
)

const releaseRoutine = `
description: Fix the settings, then release to staging
schedule: "0 2 * * *"
timezone: Europe/Berlin
workspace: ws
model: anthropic/scripted
inputs: {to: staging}
approval:
  tools: [agent, read_file]
  rules: [{allow: shell(./check.sh)}, {ask: apply_patch}, {ask: shell(./deploy.sh *)}, {deny: shell(git push *), reason: only people push}]
steps:
  - {id: check, shell: ./check.sh}
  - {id: fix, agent: Stop the health check from timing out.}
  - {id: deploy, shell: ./deploy.sh "$INPUT_TO"}
`

func TestApprovingFromAPhone(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	fix := model.Do(model.Use("apply_patch", "path", "service.yaml", "old_string", "timeout: 2s", "new_string", "timeout: 10s"))
	fix.Text = "The health check gives up before the cache is warm. Ten seconds covers the slowest start in the log."
	s := newScripted(t, model.Do(model.Use("read_file", "path", "service.yaml")), fix, model.Do(model.Shell("git push origin main")), model.Say("The timeout is now 10s."))
	s.write("ws/service.yaml", "health:\n  path: /healthz\n  timeout: 2s\n  retries: 3\n")
	s.write("ws/check.sh", "#!/bin/sh\necho checking the service\nuntil [ -e go ]; do sleep 0.1; done\necho health check timed out\n")
	s.write("ws/deploy.sh", "#!/bin/sh\necho deployed to $1 | tee log\n")
	s.apply("release", releaseRoutine)
	s.apply("backup", "description: Copy the database\nschedule: '@hourly'\napproval: {tools: [shell]}\nsteps: [{shell: 'sleep 0.$INPUT_N; test $INPUT_N != 2'}]")
	s.apply("hostile", hostileRoutine)
	f := s.front()
	s.pipe(`{"n":"3"}`+"\n"+strings.Repeat(`{"n":"4"}`+"\n"+`{"n":"2"}`+"\n"+`{"n":"5"}`+"\n"+`{"n":"3"}`+"\n", 3), 0, "trigger", "backup", "--batch", "-")

	b.phone()
	b.do(chromedp.Navigate(f.firstLink()))
	b.look("login")
	b.do(chromedp.Click("button.primary"))
	b.await("main", "Nothing waits for you")
	b.look("empty")

	// The page is never loaded again: it follows the job by itself.
	id := s.trigger("release")
	b.do(chromedp.Navigate(f.url + "/jobs/" + id))
	b.await("#output-1", "checking the service")
	b.await("#state", "running")
	s.write("ws/go", "")
	b.await("article .verified", "+  timeout: 10s")
	b.await("article .said", "before the cache is warm")
	if b.holds("document.querySelector('.verified').innerText.includes('cache')") || strings.Contains(s.read("ws/service.yaml"), "10s") {
		t.Fatal("the model's words are among the verified facts, or the call ran before its approval")
	}
	b.look("job-waiting")
	b.do(chromedp.Navigate(f.url))
	b.look("inbox")
	b.do(chromedp.TapXY(b.reach("button[value=approve]")))
	b.await("article.gone", "approved by web")
	b.await("article:not(.gone)", "./deploy.sh")
	b.do(chromedp.Navigate(f.url + "/jobs/" + id))
	s.wantFile("ws/log", "")

	// The second ask is answered by keyboard, with a note that outlasts the page's updates.
	b.do(chromedp.SendKeys("textarea", "looks right"))
	b.holds("document.querySelector('#state').textContent = 'stale'")
	b.await("#state", "waiting")
	b.do(chromedp.KeyEvent(kb.Tab + kb.Tab + kb.Enter))
	b.await("#state", "succeeded")
	b.await("#calls", "deployed to staging")
	b.await("#calls", "only people push")
	s.wantFile("ws/log", "deployed to staging\n")
	if decided := s.events(id, jobctx.ApprovalDecided); len(decided) != 2 || decided[1].Note != "looks right" || !strings.HasPrefix(decided[1].By, "web ") {
		t.Errorf("the record has %+v", decided)
	}
	b.do(chromedp.Click("#rules summary"))
	b.await("#rules", "shell(git push *)")
	b.look("job")

	// An ask that is answered elsewhere keeps its place, and cannot be pressed.
	b.do(chromedp.Navigate(f.url))
	hostile := s.trigger(hostileName)
	b.await("article", `<b>bold</b> <!here> \x1b[31m`)
	b.look("hostile")
	s.run(0, "deny", string(s.awaitAsk().ID))
	b.await("article.gone", "denied by")
	if !b.holds("!document.querySelector('button[value=approve]') && !document.querySelector('main img, main b')") {
		t.Error("an answered ask can be pressed, or its text became markup")
	}
	s.awaitEnd(hostile, jobctx.Failed, jobctx.ReasonApprovalDenied)
	for name, path := range map[string]string{
		"routines": "/routines", "routine": "/routines/release", "jobs": "/jobs", "audit": "/audit",
		"job-failed": "/jobs/" + hostile, "routine-hostile": "/routines/" + url.PathEscape(hostileName), "missing": "/jobs/none",
	} {
		b.do(chromedp.Navigate(f.url + path))
		b.look(name)
	}
}
