package tests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/remit-run/remit/jobctx"
)

// pushSite has a repository in ws/repo that is one commit ahead of its remote, and a routine that asks for a command.
func pushSite(t *testing.T, setUp, command string) *site {
	s := newSite(t)
	s.sh(`git init -q --bare origin && git init -q -b main ws/repo && cd ws/repo
		git remote add origin "$PWD/../../origin"
		echo base > file && git add . && git commit -qm Published && git push -qu origin main main:old
		git branch -qu origin/main && echo outgoing line >> file && git commit -qam 'Add a line'
		` + setUp)
	workspace := "ws/repo"
	if strings.Contains(command, " repo") {
		workspace = "ws"
	}
	s.write("r.yaml", fmt.Sprintf(`workspace: %s
inputs: {branch: from-input}
approval: {write: [origin], tools: [shell], rules: [{ask: shell(git push *)}, {ask: shell(git push)}]}
steps: [{shell: %s}]`, workspace, strconv.Quote(command)))
	return s
}

func (p *process) lacks(texts ...string) *process {
	p.t.Helper()
	for _, text := range texts {
		if strings.Contains(p.text(), text) {
			p.t.Fatalf("%v says %q:\n%s", p.cmd.Args[1:], text, p.text())
		}
	}
	return p
}

func TestAnAskShowsWhatAPushWouldSend(t *testing.T) {
	t.Parallel()
	const unknown = "cannot be known"
	ahead := []string{"/origin (origin)", "main: fast-forward from", "Add a line (test)", "| +outgoing line"}
	exact := []string{"Published", "warning"}
	for name, tt := range map[string]struct {
		setUp, command string
		says, lacks    []string
	}{
		"no arguments": {"", "git push", ahead, exact},
		"HEAD":         {"", "git push -u origin HEAD", ahead, exact},
		"-C":           {"", "git -C repo push", append([]string{"repository repo"}, ahead...), exact},
		"cd":           {"", "cd repo && timeout 60 git push origin main", ahead, exact},
		"inner shell":  {"", "sh -c 'git push -o ci.skip origin main'", ahead, exact},
		"refspec":      {"", "git push origin HEAD:refs/heads/old", []string{"old: fast-forward", "+outgoing line"}, exact},
		"input":        {"", `git push origin "HEAD:$INPUT_BRANCH"`, []string{"from-input: new at", "+outgoing line"}, exact},
		"new branch":   {"git switch -qc topic", "git push origin topic", []string{"topic: new at", "+outgoing line"}, exact},
		"up to date":   {"git push -q", "git push", []string{"main: up to date at"}, []string{"+outgoing line"}},
		"sent to another branch": {
			"git push -q origin main:old", "git push origin main", ahead, exact},
		"settings": {
			"git config remote.origin.push refs/heads/main:refs/heads/live", "git push", []string{"live: new at"}, exact},
		"tags": {
			"git tag -am one v1", "git push --tags", []string{"v1: new at", "+outgoing line"}, []string{"main: fast"}},
		"force": {
			"git push -q && git commit -q --amend -m Reworded", "git push --force-with-lease",
			[]string{"main: forced from", "drops", "Add a line", "Reworded"}, nil},
		"delete": {"", "git push origin --delete old unfetched",
			[]string{"old: deleted from", "unfetched: deleted"}, []string{"+outgoing line", "warning"}},
		"delete by refspec": {"git tag v1", "git push origin :v1", []string{"tag        v1: deleted"}, nil},
		"first push": {"git remote add backup ../../backup", "git push backup main",
			[]string{"../../backup (backup)", "main: new at", "Published", "+base", "whole history"}, nil},
		"URL": {"", "git push https://git.example.invalid/r.git main",
			[]string{"remote     https://git.example.invalid/r.git", "+outgoing line"}, nil},
		"URL with a token": {"", `git push "https://me:$TOKEN@git.example.invalid/r.git" main`,
			[]string{"remote     https://***@git.example.invalid/r.git", "main: new at"}, []string{"run time"}},
		"computed option": {"", `git -c "http.extraHeader=$H" push "--force-with-lease=main:$(cat id)" origin main`,
			ahead, []string{"only at run time;", "not followed"}},
		"shallow clone": {
			`git push -q && cd .. && rm -rf repo && git clone -q --depth 1 -b main "file://$PWD/../origin" repo && cd repo
			echo shallow line >> file && git commit -qam Shallow`, "git push", []string{"+shallow line"}, exact},
		"linked work tree": {"git switch -q --detach && mv ../repo ../first && git -C ../first worktree add -q ../repo main",
			"git push", ahead, exact},
		"rewritten address": {
			"git remote set-url origin gh:r && git config url.https://sesame@git.example.invalid/.pushInsteadOf gh:", "git push",
			[]string{"https://***@git.example.invalid/r (origin)"}, []string{"sesame"}},
		"commit first": {"echo pending line >> file && touch loose", "git add -A && git commit -m More && git push",
			[]string{unknown + " yet", "`git commit -m More` runs first", "+outgoing line", "+pending line", "loose"}, nil},
		"tag first": {"", "git tag v2 && git push origin v2",
			[]string{unknown, "would refuse it now", "+outgoing line"}, nil},
		"computed branch": {"", "git push origin $(cat name)",
			[]string{"branch is known only at run time", "+outgoing line"}, nil},
		"reassigned input": {"", `INPUT_BRANCH=x; git push origin "HEAD:$INPUT_BRANCH"`,
			[]string{"branch is known only at run time"}, []string{"from-input: new"}},
		"computed folder": {"", `cd "$(cat name)" && git push`, []string{unknown}, []string{"+outgoing line"}},
		"eval":            {"", `eval "$X git push"`, []string{unknown}, nil},
		"drivers": {
			`echo '* diff=x' > .git/info/attributes && git config diff.x.textconv 'echo converted' &&
			git config diff.x.command 'echo external' && git config diff.x.binary true && echo more >> file`,
			"make && git push", ahead, []string{"converted", "external"}},
		"long": {"seq 200000 > big && git add big && git commit -qm Big\n" +
			"for i in $(seq 99); do git commit -qm $i --allow-empty; done",
			"git push", []string{"only 100 of the 101 outgoing commits", "the diff is cut after 256 KiB", "[… cut after"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := pushSite(t, tt.setUp, tt.command)
			const state = "git -C origin for-each-ref; git -C ws/repo for-each-ref; git -C ws/repo config --local --list"
			before := s.sh(state)
			s.run(4, "run", "r.yaml", "--no-wait").says(tt.says...).lacks(tt.lacks...)
			if after := s.sh(state); after != before {
				t.Errorf("asking changed a repository from\n%s\nto\n%s", before, after)
			}
		})
	}
}

func TestAPushOnTheHostFollowsTheUsersSettings(t *testing.T) {
	t.Parallel()
	s := pushSite(t, "git remote set-url origin gh:r", "git push")
	s.write("user/.gitconfig", "[url \"ssh://git.example.invalid/\"]\ninsteadOf = gh:\n")
	s.write("r.yaml", strings.Replace(s.read("r.yaml"), "approval: {", "approval: {exec: host, ", 1))
	s.with("HOME="+s.path("user")).run(4, "run", "r.yaml", "--no-wait").says("ssh://git.example.invalid/r (origin)")
}

func TestEveryFrontEndShowsAPush(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, shared *site) {
		const secret = "correct-horse-battery"
		s := pushSite(t, "echo '<b>"+secret+"' >> file && git commit -qam 'Leak "+secret+"'", "git push")
		s.env = append(s.env, shared.env[1:]...)
		slack, phone := s.slackServer(), newEndpoint(t).up()
		s.write("server.yaml", s.read("server.yaml")+fmt.Sprintf("targets: {phone: {url: %q}}", phone.url("asks")))
		s.pipe(secret, 0, "secret", "set", "DEPLOY")
		routine := strings.Replace(s.read("r.yaml"), "approval: {", "approval: {secrets: [DEPLOY], ", 1)
		s.apply("r", strings.Replace(routine, "[{shell:", "[{secrets: [DEPLOY], shell:", 1))
		f := s.front("--settings", "server.yaml")
		job := s.trigger("r")
		id := string(s.awaitAsk().ID)

		shown := []string{"/origin", "main", "Add a line", "outgoing line"}
		s.run(0, "approvals").says(shown...).says("bound to   HEAD: ").lacks(secret)
		f.call("GET /api/v1/approvals/"+id, "", s.bearer("read")).is(http.StatusOK, shown...).lacks(secret)
		f.signIn("read").call("GET /asks/"+id, "").is(http.StatusOK, shown...).lacks(secret, "<b>")
		phone.await("Add a line")
		phone.wantCount("Branch: main: fast-forward", 1)
		phone.wantCount("outgoing line", 0)
		phone.wantCount(secret, 0)
		message := slack.await("chat.postMessage")
		if text := message.text(); !strings.Contains(text, "+outgoing line") || message.button("approve") != id {
			t.Errorf("Slack got %s", text)
		}

		s.run(0, "approve", id)
		s.awaitEnd(job, jobctx.Succeeded, "")
		if s.sh("git -C origin rev-parse main") != s.sh("git -C ws/repo rev-parse HEAD") {
			t.Error("the commit was not pushed")
		}
	})
}

func TestARepeatedAskShowsWhatChanged(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		command, change string
		says, lacks     []string
	}{
		"script": {"sh job.sh && git push", "sed -i s/gentle/harsh/ job.sh",
			[]string{"| -echo gentle", "| +echo harsh"}, nil},
		"commit": {"git push", "echo later line >> file && git commit -qam Later",
			[]string{"| new commit", "Later", "|  outgoing line\n    | +later line"}, nil},
		"address": {"git push", "git remote set-url origin /elsewhere",
			[]string{"| +remote.origin.url=/elsewhere"}, nil},
		"credentials": {"cat .env && git push", "echo PIN=5678 > .env",
			[]string{"the file .env: not shown"}, []string{"PIN="}},
		"branch that only a pattern names": {"git push origin 'refs/heads/*:refs/heads/*'", "git branch extra",
			[]string{"changed: the address and the refs of the push", "extra: new at"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := pushSite(t, "echo echo gentle > job.sh && echo PIN=1234 > .env", tt.command)
			before := s.sh("git -C origin for-each-ref")
			s.run(4, "run", "r.yaml", "--no-wait")
			first := s.awaitAsk()
			s.sh("cd ws/repo && " + tt.change)
			s.run(0, "approve", string(first.ID))
			s.run(4, "continue", string(first.Job), "--no-wait")
			s.run(0, "approvals").says(tt.says...).lacks(tt.lacks...)
			if s.sh("git -C origin for-each-ref") != before {
				t.Error("it was pushed")
			}
		})
	}
}

// REMIT_TEST_RELEASE names a released binary to make the ask. Without one, the ask is stripped to what that would store.
func TestAnApprovalWithoutAPreviewIsHonoured(t *testing.T) {
	t.Parallel()
	s := pushSite(t, "", "git push origin main")
	if release := os.Getenv("REMIT_TEST_RELEASE"); release != "" {
		s.launch(s.command(release, "run", "r.yaml", "--no-wait", "--data", s.dataDir())).exits(4)
	} else {
		s.run(4, "run", "r.yaml", "--no-wait")
		ask := s.awaitAsk()
		ask.Pushes = nil
		delete(ask.Witness, "the address and the refs of the push")
		body, err := json.Marshal(ask)
		must(t, err)
		s.sql("UPDATE approvals SET body = ?", body)
	}
	ask := s.awaitAsk()
	s.run(0, "approvals").says("bound to   refs/heads/main", "has not worked out what this push would send")
	s.run(0, "approve", string(ask.ID))
	s.run(0, "continue", string(ask.Job), "--no-wait")
	if s.sh("git -C origin rev-parse main") != s.sh("git -C ws/repo rev-parse HEAD") {
		t.Error("the commit was not pushed")
	}
}
