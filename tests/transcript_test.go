package tests

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"github.com/remit-run/remit/jobctx"
)

// varying has what differs from one run to the next, with what stands for it in a transcript.
var varying = []struct {
	pattern *regexp.Regexp
	text    string
}{
	{regexp.MustCompile(`remit_[a-z2-7]{52}`), "SECRET"},
	{regexp.MustCompile(`\b[0-9a-z]{20}\b`), "ID"},
	{regexp.MustCompile(`([A-Z][a-z]{2} )?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z| UTC)`), "TIME"},
	{regexp.MustCompile(`\b\d+(\.\d+)?m?s\b`), "SPAN"},
	{regexp.MustCompile(`127\.0\.0\.1:\d+`), "ADDRESS"},
	{regexp.MustCompile(`(\w+ as )?\w+@[\w.-]+|token admin`), "WHO"},
	{regexp.MustCompile(`(\S) {2,}`), "$1  "},
}

// A recording is a series of commands, each run for people and, where it changes nothing, for programs too.
type recording struct {
	*site
	text strings.Builder
	json []string
}

// do records a command's exit status and its output.
func (r *recording) do(stdin string, args ...string) {
	r.t.Helper()
	cmd := r.command(binary, args...)
	cmd.Stdin = strings.NewReader(stdin)
	p := r.launch(cmd)
	status := p.wait()
	if !slices.Contains(args, "--json") {
		fmt.Fprintf(&r.text, "$ remit %s\n%s%s[exit %d]\n\n", strings.Join(args, " "), p.stdout.String(), p.stderr.String(), status)
		return
	}
	name := r.steady(strings.Join(args, " "))
	r.json = append(r.json, fmt.Sprintf("%s: exit %d", name, status))
	for _, object := range objects[map[string]json.RawMessage](p) {
		for key, value := range object {
			r.json = append(r.json, fmt.Sprintf("%s: %s %s", name, key, jsonKind(value)))
		}
	}
}

func jsonKind(value json.RawMessage) string {
	kinds := map[byte]string{'"': "text", '{': "object", '[': "list", 't': "boolean", 'f': "boolean", 'n': "null"}
	if kind, ok := kinds[value[0]]; ok {
		return kind
	}
	return "number"
}

func (r *recording) change(line string) { r.do("", strings.Fields(line)...) }

func (r *recording) look(line string) {
	r.change(line)
	r.change(line + " --json")
}

func (r *recording) steady(text string) string {
	text = strings.NewReplacer(r.dir, "HOME", r.dataDir(), "DATA").Replace(text)
	for _, v := range varying {
		text = v.pattern.ReplaceAllString(text, v.text)
	}
	return text
}

func TestCommandsPrintWhatTheyDid(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"locally", "through a server"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			s := newSite(t).with("TZ=UTC")
			s.write("policy.yaml", openPolicy)
			remote := s.front("--name", "w", "--policy", "policy.yaml").as("admin", "--scope", "admin")
			if way == "locally" {
				recordCommands(s)
				return
			}
			recordCommands(remote)
			if s.exists("no data") {
				t.Error("a remote command made a local data folder")
			}
		})
	}
}

// recordCommands goes through every command that reads or changes an installation, which must have a server.
func recordCommands(s *site) {
	r := &recording{site: s}
	s.write("hello.yaml", "schedule: '@yearly'\ninputs: {who: world}\nsteps: [{tool: echo, with: {text: 'hello ${{ inputs.who }}'}}]")
	s.write("gated.yaml", "workspace: ws\napproval: {rules: [{ask: shell(echo *)}], exec: host}\nsteps: [{id: say, shell: echo gated}]")
	s.write("refused.yaml", "steps: [{shell: 'true'}]")
	s.write("broken.yaml", "steps: [{tool: echo, wiht: {}}]")
	s.write("batch.jsonl", "{\"who\": \"a\"}\n{\"who\": \"b\"}\n")
	s.write("bad.jsonl", "{\"who\": \"a\"}\n{\"whom\": \"b\"}\n")

	for _, line := range []string{"routines", "jobs", "approvals", "grants", "secret list", "report"} {
		r.look(line)
	}
	for _, line := range []string{
		"check hello.yaml gated.yaml", "check refused.yaml", "check broken.yaml", "explain gated.yaml shell ls",
		"apply hello.yaml gated.yaml refused.yaml", "apply broken.yaml", "explain gated shell echo",
		"trigger hello --input who=you --wait", "trigger hello --input whom=you", "trigger hello --input who",
		"trigger hello --batch batch.jsonl --wait", "trigger hello --batch bad.jsonl", "trigger hello --key once --wait",
		"trigger nothing", "trigger refused --wait",
	} {
		r.look(line)
	}
	refused := s.latest()
	for _, verb := range []string{"show", "logs", "cancel", "artifacts"} {
		r.look(verb + " " + refused)
		r.look(verb + " nothing")
	}
	r.change("retry --wait " + refused)
	r.change("retry --wait --json " + s.latest())
	r.change("retry " + refused)

	for _, answer := range []string{"deny --note no", "deny --json", "approve --json", "approve --always"} {
		id := s.trigger("gated")
		ask := string(s.awaitAsk().ID)
		if answer == "deny --note no" {
			r.look("approvals")
			r.look("show " + id)
			r.look("report")
		}
		r.change(answer + " " + ask)
		r.change("logs -f " + id)
		r.look("approvals " + ask)
		r.change("approve " + ask)
	}
	r.look("grants")
	r.look("learn gated")
	r.look("learn nothing")
	s.write("tight.yaml", "approval: {tools: [echo]}")
	for _, line := range []string{
		"replay gated.yaml", "replay gated.yaml --policy tight.yaml", "replay", "audit --routine gated --limit 6",
		"audit --refused",
	} {
		r.look(line)
	}
	r.change("grants remove " + query[struct{ ID string }](s, "grants")[0].ID)
	r.look("grants remove nothing")
	waiting := s.trigger("gated")
	s.awaitAsk()
	r.change("cancel --json " + waiting)
	s.awaitEnd(waiting, jobctx.Cancelled, jobctx.ReasonCancelled)

	for _, line := range []string{
		"set hello verbose=true node=w", "set hello colour=red", "set hello", "set hello --clear", "set nothing verbose=true",
		"pause hello", "resume hello", "revoke hello", "trigger hello", "resume hello", "pause nothing",
		"routines", "routines hello", "routines nothing", "routines hello --history", "routines --history",
		"jobs --limit 3", "jobs --routine refused --state failed", "jobs --state odd", "jobs --limit 0",
		"token create bad --scope root", "token create none", "token revoke nothing", "secret delete NOTHING",
		"login --name phone --scope approve", "login --url nowhere", "login --revoke-all",
	} {
		r.look(line)
	}
	r.change("delete refused")
	r.change("delete gated --json")
	r.change("delete gated")
	r.change("token create ci --scope read,write")
	r.change("token create ci --scope read")
	r.change("token create brief --scope read --expires 1d --json")
	r.look("token list")
	r.change("token revoke ci")
	r.change("token revoke brief --json")
	r.do("a value of some length", "secret", "set", "TOKEN")
	r.do("word", "secret", "set", "OTHER", "--json")
	r.do("", "secret", "set", "EMPTY")
	r.look("secret list")
	r.change("secret delete TOKEN")
	r.change("secret delete OTHER --json")
	r.change("workers --json")

	got := r.steady(r.text.String())
	if want := golden(s.t, "commands.txt", got); got != want {
		s.t.Errorf("the commands print something else:\n%s", udiff.Unified("want", "got", want, got))
	}
	keepsGolden(s.t, "json.txt", r.json)
}
