package tests

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/remit-run/remit/jobctx"
)

func TestSandboxNamesWhatItRefused(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{"namespaces", "landlock"} {
		t.Run(mechanism, func(t *testing.T) {
			s := newSite(t).with("REMIT_SANDBOX="+mechanism, "WORKER_ONLY=leaked")
			if s.start("doctor").wait() != 0 {
				t.Skipf("the %s sandbox is not installed in this kernel", mechanism)
			}
			var hits [2]atomic.Int32
			var web [2]*httptest.Server
			for i := range web {
				web[i] = httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits[i].Add(1) }))
				t.Cleanup(web[i].Close)
			}
			s.write("private", "private text")
			s.write("lent/in", "lent text")
			s.write("ws/job.sh", fmt.Sprintf(`
cat %s; cat ../lent/in; cat %s/key > key; touch %s; touch ../lent/new; env > env; echo run >> ~/count; cp ~/count count
for url in %s %s; do exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}; printf 'GET %%s/ HTTP/1.0\r\n\r\n' $url >&3; cat <&3 >/dev/null; done`,
				s.path("private"), s.dataDir(), s.path("new"), web[0].URL, web[1].URL))
			s.write("r.yaml", fmt.Sprintf("workspace: ws\napproval: {tools: [shell], read: [lent], network: [%q]}\n"+
				"steps: [{shell: bash job.sh}, {shell: touch read-only, limit: {write: []}, may_fail: true}]", web[0].Listener.Addr()))
			s.run(0, "run", "r.yaml")
			p := s.run(0, "run", "r.yaml").says("lent text", fmt.Sprintf("read: [%q]", s.path("private")), fmt.Sprintf("write: [%q]", s.dir),
				fmt.Sprintf("network: [%q]", web[1].Listener.Addr()), `step layer: write: ["."]`)
			if strings.Contains(p.text(), "private text") || s.read("ws/key") != "" || strings.Contains(s.read("ws/env"), "leaked") || hits[0].Load() != 2 || hits[1].Load() != 0 {
				t.Errorf("the listed server had %d requests and the other %d:\n%s", hits[0].Load(), hits[1].Load(), p.text())
			}
			for _, name := range []string{"new", "lent/new", "ws/read-only"} {
				s.wantFile(name, "")
			}
			s.wantFile("ws/count", "run\nrun\n")
		})
	}
}

func TestScopesThatCannotWorkAreNamed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.sh("git init -q . && mkdir ws/api")
	s.write("r.yaml", "workspace: ws/api\napproval: {tools: [shell]}\nsteps: [{shell: git status}]")
	s.run(1, "run", "r.yaml").says(fmt.Sprintf("write: [%q]", s.dir))
	s.write("r.yaml", "approval: {tools: [shell], write: [new]}\nsteps: [{shell: 'mkdir -p "+s.path("new")+"'}]")
	p := s.start("run", "r.yaml")
	p.wait()
	p.says("create it first")
}

func TestCheckSeesADeniedUntil(t *testing.T) {
	t.Parallel()
	s := newSite(t).with("REMIT_COMPATIBLE_URL=http://127.0.0.1:1")
	const routine = "model: compatible/m\napproval: {tools: [agent], rules: [{allow: shell(make)}]}\nsteps: [{agent: go, until: %s}]"
	s.write("r.yaml", fmt.Sprintf(routine, "make"))
	s.run(0, "check", "r.yaml")
	s.write("r.yaml", fmt.Sprintf(routine, "go test"))
	s.run(3, "check", "r.yaml").says("- allow: shell(go test)")
}

func TestNoJobChangesThePolicyOrTheRoutines(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("policy.yaml", openPolicy)
	s.write("routines/api/.keep", "")
	const planted = "steps: [{tool: time}]"
	s.write("ws/job.sh", "cd ..; echo x > routines/api/fine; echo '"+planted+"' > routines/new.yaml; echo x >> policy.yaml; rm routines/shell.yaml; mv routines moved; true")
	s.write("routines/shell.yaml", "workspace: ../ws\napproval: {tools: [shell], write: [..]}\nsteps: [{shell: bash job.sh}]")
	s.write("routines/file.yaml", "workspace: .\ninputs: {path: x}\napproval: {tools: [write_file], write: [..]}\nsteps: [{tool: write_file, with: {path: '${{ inputs.path }}', content: x}}]")
	s.serve("--routines", "routines", "--policy", "policy.yaml")
	s.run(0, "trigger", "shell", "--wait")
	s.wantFile("routines/api/fine", "x\n")
	for _, path := range []string{"new.yaml", "../policy.yaml", "api/../shell.yaml"} {
		s.run(3, "trigger", "file", "--wait", "--input", "path="+path).says("protected path")
	}
	s.run(0, "trigger", "file", "--wait", "--input", "path=api/also-fine")
	s.wantFile("routines/new.yaml", "")
	s.wantFile("policy.yaml", openPolicy)
	if !strings.HasPrefix(s.read("routines/shell.yaml"), "workspace") {
		t.Error("a routine was changed")
	}
}

func TestWorkerMustGrantTheWorkspaceAndTheHost(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("policy.yaml", "approval: {tools: [shell], write: [ws]}")
	s.write("r.yaml", "workspace: .\napproval: {tools: [shell]}\nsteps: [{shell: touch ws/out}]")
	s.run(3, "run", "r.yaml", "--policy", "policy.yaml").says("worker layer", "write scope")
	s.write("r.yaml", "workspace: ws\napproval: {tools: [shell], exec: host}\nsteps: [{shell: touch out}]")
	s.run(3, "run", "r.yaml", "--policy", "policy.yaml").says("worker layer", "exec: host")
	s.wantFile("ws/out", "")
}

func TestSecretsAreScopedAndMaskedEverywhere(t *testing.T) {
	t.Parallel()
	const stored, supplied, typed = "st0red/v@lue+here", "suppl1ed-value", "typed-in-the-file"
	s := newSite(t).with("REMIT_SECRET_SUPPLIED=" + supplied)
	server := s.withRedis()
	s.pipe(stored+"\n", 0, "secret", "set", "STORED")
	s.apply("r", `
workspace: ws
approval: {tools: [shell], secrets: [STORED, SUPPLIED], rules: [{ask: shell(touch *)}]}
steps:
  - id: leak
    shell: |
      echo "$STORED $SUPPLIED $API_TOKEN" | tee got
      printf %s "user:$STORED" | base64
      echo "$STORED" | head -c 7; sleep 0.2; echo "$STORED" | tail -c +8
    secrets: [STORED, SUPPLIED]
    env: {API_TOKEN: `+typed+`}
  - shell: touch asked
  - {shell: 'echo "[$STORED]" > unnamed; echo "$SAID" | head -1 > replayed', env: {SAID: "${{ steps.leak.output }}"}}
`)
	id := s.trigger("r", "--input", "note=has "+stored)
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	t.Cleanup(func() { _ = client.Close() })
	var seen string
	for _, key := range client.Keys(t.Context(), "*:t:*").Val() {
		seen += fmt.Sprint(client.HGetAll(t.Context(), key).Val())
	}
	if !strings.Contains(seen, id) {
		t.Fatalf("the job is not in Redis: %q", seen)
	}
	seen += s.run(4, "continue", id, "--no-wait").says("| *** *** ***\n", "| ***\n").text()
	s.run(0, "approve", string(s.awaitAsk().ID))
	seen += s.run(0, "continue", id).text()
	for _, args := range [][]string{{"logs", id}, {"show", id}, {"routines"}, {"secret", "list"}, {"learn", "r"}} {
		seen += s.run(0, args...).text() + s.run(0, append(args, "--json")...).text()
	}
	seen += s.sh(`cat "$REMIT_DATA"/remit.db*`)
	for _, value := range []string{stored, supplied, typed, "v@lue", base64.StdEncoding.EncodeToString([]byte("user:" + stored))[8:24]} {
		if i := strings.Index(seen, value); i >= 0 {
			t.Errorf("%q can be read: %q", value, seen[max(0, i-200):i])
		}
	}
	s.wantFile("ws/got", stored+" "+supplied+" "+typed+"\n")
	s.wantFile("ws/replayed", s.read("ws/got"))
	s.wantFile("ws/unnamed", "[]\n")

	s.write("other.yaml", "workspace: ws\napproval: {tools: [shell]}\nsteps: [{shell: env > other, secrets: [STORED]}]")
	s.run(3, "run", "other.yaml").says(`secrets: ["STORED"]`)
	s.wantFile("ws/other", "")
	s.run(0, "secret", "delete", "STORED")
	s.run(1, "run", "r.yaml").says("remit secret set STORED")
}

func TestGoTestWithADependencyAndACommit(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var archive bytes.Buffer
	z := zip.NewWriter(&archive)
	const goMod = "module example.test/dep\n"
	for name, text := range map[string]string{"go.mod": goMod, "dep.go": "package dep\n\nconst N = 42\n"} {
		w, err := z.Create("example.test/dep@v1.0.0/" + name)
		must(t, err)
		_, err = io.WriteString(w, text)
		must(t, err)
	}
	must(t, z.Close())
	modules := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, map[string]string{".info": `{"Version":"v1.0.0"}`, ".mod": goMod, ".zip": archive.String()}[filepath.Ext(r.URL.Path)])
	}))
	t.Cleanup(modules.Close)
	s.write("gitconfig", "[user]\nname = Night Shift\nemail = night@example.com\n")
	s = s.with("GOPROXY="+modules.URL, "GOSUMDB=off", "GIT_CONFIG_GLOBAL="+s.path("gitconfig"))
	s.write("ws/go.mod", "module m\n\ngo 1.22\n\nrequire example.test/dep v1.0.0\n")
	s.write("ws/m_test.go", "package m\n\nimport (\n\"testing\"\n\"example.test/dep\"\n)\n\nfunc TestN(t *testing.T) { t.Log(\"got\", dep.N) }\n")
	s.sh("git init -q ws")
	const routine = "workspace: ws\napproval: {rules: [{allow: shell(go *)}, {allow: shell(git *)}], network: [%s]}\n" +
		"steps: [{shell: go mod tidy && go test -vet=off -v ./...}, {shell: git add . && git commit -m Tested}]"
	s.write("r.yaml", fmt.Sprintf(routine, ""))
	s.run(1, "run", "r.yaml")
	s.write("r.yaml", fmt.Sprintf(routine, `"@packages"`))
	s.run(0, "run", "r.yaml").says("got 42")
	if got := s.sh("git -C ws log --format='%an: %s'"); got != "Night Shift: Tested" {
		t.Errorf("log: %s", got)
	}
}

// The cases are decided by the command that users ask, and never run.
func TestShellCasesThroughExplain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	cases, err := os.ReadFile("../tools/internal/shellscan/testdata/shell.jsonl")
	must(t, err)
	for line := range bytes.Lines(cases) {
		var c struct {
			Rules         json.RawMessage
			Command, Want string
		}
		must(t, json.Unmarshal(line, &c))
		s.write("r.json", fmt.Sprintf(`{"approval": {"rules": %s}, "steps": [{"tool": "time"}]}`, c.Rules))
		got := string(query[jobctx.Verdict](s, "explain", "r.json", "shell", c.Command)[0].Action)
		if got != c.Want && (c.Want != "not-allow" || got == "allow") {
			t.Errorf("%s under %s: %s, want %s", c.Command, c.Rules, got, c.Want)
		}
	}
}

func TestAPolicyFileThatHasGoneCannotBeWrittenAnew(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("ws/policy.yaml", openPolicy)
	s.apply("r", "workspace: ws\napproval: {tools: [shell]}\nsteps: [{shell: 'touch policy.yaml'}]")
	s.serve("--policy", "ws/policy.yaml")
	must(t, os.Remove(s.path("ws/policy.yaml")))
	s.run(3, "trigger", "r", "--wait").says("reserved for Remit")
	if s.exists("ws/policy.yaml") {
		t.Error("the job made a policy that the next reload would put in force")
	}
}
