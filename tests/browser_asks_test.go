package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/animation"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

const (
	asksOfTouch = "workspace: ws\napproval: {rules: [{ask: shell(touch *)}]}\n"
	waitingAsk  = "article.ask:not(.folded)"
)

func TestSigningInInABrowser(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", askRoutine)
	f, b := s.front(), newBrowser(t)
	b.phone()
	s.trigger("r")
	s.awaitAsk()
	wanted := s.trigger("r")
	s.awaitJobs(2, jobctx.Waiting)
	ask := string(query[jobctx.Approval](s, "approvals")[1].ID)

	// The page's own command works where nothing else says which data the server has.
	signInAsAdvised := func(name string) {
		command := strings.NewReplacer("remit ", binary+" ", "YOUR_NAME", name).Replace(b.value("document.querySelector('pre').innerText"))
		b.open(s.sh("env -u REMIT_DATA " + command + " 2>/dev/null"))
	}
	b.open(f.url + "/asks/" + ask)
	b.look("signed-out")
	signInAsAdvised("ann")
	if first, second := b.sendTwice("button.primary"); first != "200 "+f.url+"/asks/"+ask || second != first {
		t.Errorf("two taps on Sign in led to %s and %s", first, second)
	}
	for _, page := range []string{"/", "/routines", "/routines/r", "/jobs", "/jobs/" + wanted, "/workers", "/audit", "/jobs/none", "/asks/" + ask} {
		b.open(f.url + page)
		b.await("#who", "ann")
	}

	// The tabs fit on one line of a small phone.
	b.do(chromedp.EmulateViewport(320, 640, chromedp.EmulateMobile))
	b.want(`[...document.querySelectorAll(".top nav a")].map(a => a.offsetTop + " " + a.offsetHeight).filter((tab, _, all) => tab == all[0]).length`, "5")
	b.want(`document.querySelector(".top nav").offsetHeight < 50 && document.documentElement.scrollWidth <= 320`, "true")
	b.phone()

	// An answer that comes too late for its session is not lost in silence.
	note := "first line\n" + strings.Repeat("long ", 400) + "end"
	b.fill("textarea", note)
	s.run(0, "login", "--revoke-all")
	b.tap("button[value=approve]")
	b.await("article .refusal", "Your answer was not recorded")
	b.want("document.querySelector('textarea').value", note)
	s.wantFile("ws/approved", "")

	b.do(chromedp.Reload())
	signInAsAdvised("bob")
	b.tap("button.primary")
	b.await("#who", "bob")
	b.want("location.pathname", "/asks/"+ask)
	b.fill("textarea", strings.Repeat("x", 4001))
	b.tap("button[value=approve]")
	b.await("article .refusal", "at most 4000 bytes")
	b.want("document.querySelector('textarea').value.length", "4001")
	b.fill("textarea", note)
	b.tap("button[value=approve]")
	b.await("article.gone", note)
	s.awaitEnd(wanted, jobctx.Succeeded, "")
	if decided := s.events(wanted, jobctx.ApprovalDecided); decided[0].Note != note || decided[0].By != "web bob" {
		t.Errorf("the record has %q by %s", decided[0].Note, decided[0].By)
	}
}

func (s *site) awaitJobs(count int, state jobctx.State) {
	s.t.Helper()
	testkit.Await(s.t, fmt.Sprintf("%d %s jobs", count, state), func() bool { return len(s.jobs("--state", string(state))) == count })
}

func TestTwoTapsAreOne(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", asksOfTouch+"steps: [{shell: touch first}, {shell: touch second}]")
	f := s.front()
	b := f.browse()
	same := func(button string) {
		t.Helper()
		if first, second := b.sendTwice(button); !strings.HasPrefix(first, "200 ") || second != first {
			t.Errorf("two taps on %s led to %s and %s", button, first, second)
		}
	}
	b.open(f.url + "/routines/r")
	same("#trigger button")
	s.awaitAsk()
	b.open(f.url + "/jobs/" + s.latest())
	same("button[value=approve]")
	b.await(waitingAsk, "touch second")
	b.open(f.url + "/jobs/" + s.latest())
	same("#cancel button")
	b.do(chromedp.Reload())
	same("#retry button")
	s.awaitAsk()
	s.run(0, "cancel", s.latest())
	s.sh("rm ws/first")

	// Real taps. The job's next ask cannot be pressed at the moment when it appears.
	b.open(f.url + "/routines/r")
	x, y := b.reach("#trigger button")
	b.do(chromedp.TapXY(x, y), chromedp.TapXY(x, y))
	x, y = b.reach("button[value=approve]")
	b.holds(`new MutationObserver(() => {
		const button = document.querySelector("article:not(.folded) button[value=approve]");
		if (button?.closest("article").innerText.includes("second")) window.onArrival ??= getComputedStyle(button).pointerEvents;
	}).observe(document.body, {childList: true, subtree: true})`)
	b.do(chromedp.TapXY(x, y), chromedp.TapXY(x, y))
	b.await(waitingAsk, "touch second")
	b.want("onArrival", "none")
	b.lacks("main", "changed nothing")
	if jobs := s.jobs(); len(jobs) != 3 || !s.exists("ws/first") || s.exists("ws/second") {
		t.Errorf("there are %d jobs, or the wrong calls ran", len(jobs))
	}
}

// Pause becomes Resume in the same place, so a second tap on the next page would undo the first.
func TestASecondTapMissesAPageThatStillLoads(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", quietRoutine)
	f := s.front()
	b := f.browse()
	b.open(f.url + "/routines/r")
	x, y := b.reach("#pause button")
	// With the page's clock stopped, the moment lasts however slow the machine is.
	b.do(send(animation.Enable, cdp.Empty{}), send(animation.SetPlaybackRate, animation.SetPlaybackRateParams{}))
	release := b.holdScripts()
	b.do(chromedp.MouseClickXY(x, y))
	b.untilLoading("document.querySelector('#pause').innerText == 'Resume'")
	b.want("getComputedStyle(document.querySelector('#pause button')).pointerEvents", "none")

	release()
	b.do(send(animation.SetPlaybackRate, animation.SetPlaybackRateParams{PlaybackRate: 1}))
	b.tap("#pause button")
	b.await("#pause", "Pause")
}

func TestTwoTapsAreOneOnARoutinesForms(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", "schedule: '0 0 29 2 *'\napproval: {tools: [remember]}\nsteps: [{remember: {cursor: '41'}}]")
	f := s.front()
	b := f.browse()
	s.trigger("r", "--wait")
	for _, button := range []string{"#remembered button", "#overrides button", "#backfill button", "#pause button", ".top button"} {
		b.open(f.url + "/routines/r")
		b.fill("[name=settings]", "verbose=true")
		b.fill("[name=from]", "2024-02-01")
		b.fill("[name=to]", "2024-03-01")
		first, second := b.sendTwice(button)
		if signsOut := button == ".top button"; second != first || strings.HasPrefix(first, "200 ") == signsOut {
			t.Errorf("two taps on %s led to %s and %s", button, first, second)
		}
	}
	audit := s.run(0, "audit").stdout.String()
	if changes := strings.Count(audit, "web ann"); changes != 6 { // with signing in
		t.Errorf("ann made %d changes:\n%s", changes, audit)
	}
}

func TestAPushIsSeenBeforeItIsApproved(t *testing.T) {
	t.Parallel()
	s := pushSite(t, "", "git push")
	s.apply("r", s.read("r.yaml"))
	f := s.front()
	b := f.browse()
	id := s.trigger("r")
	for _, text := range []string{"What the push would send", "main: fast-forward", "Add a line", "+outgoing line"} {
		b.await("article .verified", text)
	}
	b.look("push")
	b.tap("button[value=approve]")
	s.awaitEnd(id, jobctx.Succeeded, "")
	if s.sh("git -C origin rev-parse main") != s.sh("git -C ws/repo rev-parse HEAD") {
		t.Error("the commit was not pushed")
	}
}

func TestClearingAnInbox(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("big", "workspace: ws\napproval: {rules: [{ask: write_file}]}\nsteps: [{tool: write_file, with: {path: big, content: \""+strings.Repeat(`line\n`, 6000)+"\"}}]")
	s.apply("many", asksOfTouch+"inputs: {n: '0'}\nsteps: [{shell: touch $INPUT_N}]")
	s.apply("pair", "workspace: ws\napproval: {rules: [{ask: shell}], approvers: {names: [ann, bob], count: 2}}\nsteps: [{shell: touch pair}]")
	f := s.front()
	s.trigger("big")
	s.awaitAsk()
	var inputs strings.Builder
	for n := range 28 {
		fmt.Fprintf(&inputs, "{\"n\": \"%d\"}\n", n)
	}
	s.pipe(inputs.String(), 0, "trigger", "many", "--batch", "-")
	s.awaitJobs(29, jobctx.Waiting)
	s.trigger("pair")
	s.awaitJobs(30, jobctx.Waiting)
	b := f.browse()
	b.count(waitingAsk, 30)
	b.want(`[...document.querySelectorAll(".group h2")].map(h => h.innerText)`, "big 1 waiting,many 28 waiting,pair 1 waiting")
	b.await("article", "6000 added")
	b.want("document.querySelector('article').offsetHeight < innerHeight", "true")
	b.await(".group:last-child .needs", "2 more approvals, from ann or bob")

	b.holds("window.stayed = true")
	b.tap("button[value=deny]")
	b.await("article.gone", "denied by web ann")

	// Keys act on the ask that has the focus, and never from inside a note.
	b.do(chromedp.KeyEvent("jjknand a jab" + kb.Escape + "d"))
	b.count(waitingAsk, 28)
	b.await(".group:nth-child(2) article.gone", "and a jab")
	for left := 27; left >= 0; left-- {
		b.do(chromedp.KeyEvent("jaa"))
		b.count(waitingAsk, left)
	}
	b.await(".group:last-child article", "It needs 1 more approval, from bob")
	b.await("h1", "1 waiting")
	b.want(`stayed && [...document.querySelectorAll("article")].filter(card => card.offsetHeight < 120).length`, "30")
	b.look("inbox-cleared")
	s.awaitJobs(27, jobctx.Succeeded)
	if s.exists("ws/big") || s.exists("ws/pair") {
		t.Error("a call ran that was denied, or that lacks an approval")
	}
	s.run(0, "cancel", s.latest())
	b.await(".group:last-child article.gone", "withdrawn")
}

func TestEveryAnswerIsOnTheJobsPage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("ws/deploy.sh", "#!/bin/sh\necho one\n")
	s.apply("r", "workspace: ws\napproval: {rules: [{ask: shell(./deploy.sh)}]}\nsteps: [{shell: ./deploy.sh}]")
	f := s.front()
	b := f.browse()
	b.open(f.url + "/jobs/" + s.trigger("r"))
	b.fill("textarea", "the first")
	s.write("ws/deploy.sh", "#!/bin/sh\necho two\n")
	b.tap("button[value=approve]")
	b.await(waitingAsk, "+echo two")
	b.fill(waitingAsk+" textarea", "the second")
	b.tap(waitingAsk + " button[value=approve]")
	b.await("#state", "succeeded")
	b.want(`[...document.querySelectorAll(".given")].map(p => p.innerText.match(/the first|the second|let the call run/g).join("+"))`, "the first,the second+let the call run")
	b.await("#timeline", "for a person")
	b.until("document.querySelector('#timeline li:last-child .wait')")
}
