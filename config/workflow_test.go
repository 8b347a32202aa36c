package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-run/remit/config"
)

func TestWorkflowFaultsNameTheirLineAndRemedy(t *testing.T) {
	for step, want := range map[string]string{
		`{shell: x, for_each: acme}`:                 "this is no list: write one",
		`{shell: x, for_each: {a: b}}`:               "this is no list",
		`{shell: x, for_each: "${{ 5 }}"}`:           "gives a number, not a list",
		`{shell: x, for_each: "${{ 1..10001 }}"}`:    "the most is 10000",
		`{shell: x, for_each: "${{ item }}"}`:        "there is no item here",
		`{shell: x, env: {A: "${{ item }}"}}`:        "there is no item here",
		`{shell: "echo ${{ item }}", for_each: [a]}`: "shell text takes no",
		`{shell: x, parallel: 2}`:                    "only beside for_each",
		`{shell: x, if: "inputs.n > 3"}`:             "convert with int(",
		`{shell: x, if: "inputs.n =="}`:              "check its operators",
		`{shell: x, if: inputs.n}`:                   "neither true nor false",
		`{shell: x, if: "frist.failed || true"}`:     "did you mean first?",
		`{shell: x, if: 'job.state == "failed"'}`:    "known only in finally",
		`{run: make test}`:                           "did you mean shell?",
		`{run: r}`:                                   "starts itself is a cycle",
		`{shell: x, inputs: {a: b}}`:                 "only beside run",
		`{run: low, env: {DRY_RUN: 1}}`:              "does not get its caller's env",
		`{run: low, secrets: [TOKEN]}`:               "does not get its caller's secrets",
		`{wait: soon}`:                               "soon",
		`{remember: text}`:                           "expected keys with values",
		`{approve: x, notify: y}`:                    "already has approve",
	} {
		text := "inputs: {n: 1}\nsteps:\n  - {id: first, shell: x}\n  - " + step
		_, err := config.ParseRoutine([]byte(text), "r.yaml", nil)
		if err == nil || !strings.HasPrefix(err.Error(), "r.yaml:4: steps[2]") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v; want %q", step, err, want)
		}
	}
}

func TestALiteralListKeepsItsText(t *testing.T) {
	r, err := config.ParseRoutine([]byte(`steps: [{shell: x, for_each: [1.20, 007, 3, no, {on: true}]}]`), "r.yaml", nil)
	if want := `["1.20","007",3,"no",{"on":true}]`; err != nil || string(r.Steps[0].ForEach) != want {
		t.Errorf("got %+v, %v; want %s", r.Steps, err, want)
	}
}

func TestExtends(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text), 0o644) != nil {
			t.Fatal("cannot write", path)
		}
		return path
	}
	write("far/top.yaml", "name: top\nworkspace: ws\nlock: db\napproval: {read: [data], write: [out], rules: [{deny: shell}]}")
	write("near/base.yaml", "extends: ../far/top.yaml\nschedule: '@daily'\napproval: {rules: {ask: http}}\nsteps: [{shell: x}]")
	own := write("own.yaml", "extends: near/base.yaml\nschedule:\napproval: {write: [mine], rules: [{allow: shell(ls)}]}")
	r, err := config.LoadRoutine(own, nil)
	if err != nil {
		t.Fatal(err)
	}
	got := []string{r.Name, r.Schedule, r.Lock, r.Workspace, r.Approval.Read[0], strings.Join(r.Approval.Write, " ")}
	for _, rule := range r.Approval.Rules {
		got = append(got, rule.String())
	}
	want := "own,,db,/far/ws,/far/data,/mine,deny shell,ask http,allow shell(ls),/near/base.yaml,/far/top.yaml"
	if text := strings.NewReplacer(dir, "", ": ", " ").Replace(strings.Join(append(got, r.Bases...), ",")); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}

	for top, want := range map[string]string{
		"extends: ../own.yaml":             "top.yaml:1: extends: ",
		"extends: gone.yaml":               "gone.yaml cannot be read",
		"\napproval: {rules: [{deni: x}]}": "top.yaml:2: approval.rules[1].deni",
	} {
		write("far/top.yaml", top)
		if _, err := config.LoadRoutine(own, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v; want %q", top, err, want)
		}
	}
	if _, err := config.ParseRoutine([]byte("extends: near/base.yaml"), own, nil); err == nil || !strings.Contains(err.Error(), "given as text") {
		t.Errorf("text read a file: %v", err)
	}
}
