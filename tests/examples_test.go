package tests

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

// example copies one into the site, with some text replaced.
func (s *site) example(name string, replace ...string) {
	text, err := os.ReadFile("../examples/" + name)
	must(s.t, err)
	s.write(name, strings.NewReplacer(replace...).Replace(string(text)))
}

func TestInit(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run(0, "init")
	if p := s.run(0, "check", "hello.yaml"); p.stderr.String() != "" {
		t.Error(p.text())
	}
	s.run(0, "run", "hello.yaml", "--input", "who=you").says("The file says: Hello, you.")
	s.write("hello.yaml", "mine")
	s.run(1, "init").says("exists")
	s.wantFile("hello.yaml", "mine")
}

func TestNightlyPushExample(t *testing.T) {
	t.Parallel()
	s := newSite(t).with("GOPROXY=off")
	s.example("nightly-push.yaml")
	s.write("project/go.mod", "module m\n\ngo 1.22\n")
	s.write("project/m.go", "package m\n")
	s.sh("git init -q --bare origin.git && cd project && git init -q && git add . && git commit -qm Work && git remote add origin ../origin.git")
	s.run(4, "run", "nightly-push.yaml", "--no-wait")
	if s.sh("git -C origin.git for-each-ref") != "" {
		t.Fatal("it pushed before the approval")
	}
	s.run(0, "approve", string(s.awaitAsk().ID))
	s.run(0, "continue", s.latest(), "--no-wait")
	if got := s.sh("git -C origin.git log --all --format=%s"); got != "Work" {
		t.Errorf("the remote has %q", got)
	}
}

func TestSQLiteBackupExample(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("sqlite3"); err != nil {
		t.Skip("sqlite3 is not installed")
	}
	s := newSite(t)
	s.example("sqlite-backup.yaml")
	s.sh("mkdir app backups && sqlite3 app/app.db 'CREATE TABLE t AS SELECT 42' && touch -t 200001010000 backups/app-old.db backups/notes")
	s.run(0, "run", "sqlite-backup.yaml")
	if s.sh("sqlite3 backups/app-*.db 'SELECT * FROM t'") != "42" || s.exists("backups/app-old.db") || !s.exists("backups/notes") {
		t.Error(s.sh("ls backups"))
	}
}

func TestSiteCheckExample(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var answers atomic.Int32
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer the-token" {
			_, _ = io.WriteString(w, []string{"unhealthy", "healthy"}[answers.Add(1)%2])
		}
	}))
	t.Cleanup(web.Close)
	s.example("site-check.yaml", "https://status.example.com", web.URL, "status.example.com", strconv.Quote(web.Listener.Addr().String()))
	s.pipe("the-token", 0, "secret", "set", "STATUS_TOKEN")
	s.run(0, "run", "site-check.yaml")
	s.run(1, "run", "site-check.yaml")
}

func TestLibraryExampleFromAnotherModule(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	root, err := filepath.Abs("..")
	must(t, err)
	s.with("ROOT=" + root).sh(`cp "$ROOT"/examples/library/main.go "$ROOT"/go.sum .
sed 's|^module .*|module example.test/outside|' "$ROOT"/go.mod > go.mod
go mod edit -require github.com/remit-run/remit@v0.0.0 -replace "github.com/remit-run/remit=$ROOT"
go build -o example .`)
	s.launch(s.command(s.path("example"))).exits(0).
		says("call 1.2 was denied by the count_words layer", `"wc -w: 3; touch not-allowed: denied"`, "the job succeeded")
}

var (
	yamlBlock   = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	relatedPage = regexp.MustCompile(`\]\(([^):#]+)[)#]`)
)

func TestTheManualsRoutinesPassCheckAndItsLinksLead(t *testing.T) {
	t.Parallel()
	s := newSite(t).with("ANTHROPIC_API_KEY=not-a-real-key", "ANTHROPIC_BASE_URL=http://127.0.0.1:1", "OPENAI_API_KEY=not-a-real-key", "OPENAI_BASE_URL=http://127.0.0.1:1")
	s.write("bin/claude", "#!/bin/sh\necho 99.0.0") // check asks only for its version
	s = s.with("PATH=" + s.path("bin") + ":" + os.Getenv("PATH"))
	pages, err := filepath.Glob("../docs/*.md")
	must(t, err)
	checked := 0
	s.apply("export", "inputs: {tenant: ''}\napproval: {rules: [{allow: shell(./export.sh *)}]}\nsteps: [{shell: './export.sh \"$INPUT_TENANT\"'}]")
	for _, page := range append(pages, "../README.md") {
		text, err := os.ReadFile(page)
		must(t, err)
		for i, block := range yamlBlock.FindAllStringSubmatch(string(text), -1) {
			if name := fmt.Sprintf("%s-%d.yaml", filepath.Base(page), i); strings.Contains("\n"+block[1], "\nsteps:") {
				s.write(name, block[1])
				s.run(0, "check", name)
				checked++
			}
		}
		for _, link := range relatedPage.FindAllStringSubmatch(string(text), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
	if checked < 5 {
		t.Errorf("only %d routines were found", checked)
	}
}

func TestHelpAndCompletion(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var visit func(path ...string)
	visit = func(path ...string) {
		help := s.run(0, append(slices.Clone(path), "--help")...).says("Examples:").stdout.String()
		if !strings.Contains(help, "[command]") {
			return
		}
		for line := range strings.Lines(s.run(0, slices.Concat([]string{"__complete"}, path, []string{""})...).stdout.String()) {
			if name, _, ok := strings.Cut(line, "\t"); ok && name != "help" && name != "completion" && name[0] != '-' {
				visit(append(slices.Clone(path), name)...)
			}
		}
	}
	visit()
	s.apply("nightly", "steps: [{tool: time}]")
	s.run(0, "__complete", "trigger", "ni").says("nightly")
	id := s.trigger("nightly")
	s.run(0, "__complete", "show", "").says(id)
	s.run(0, "--version").says("remit version")
	if !json.Valid([]byte(s.run(0, "schema").stdout.String())) {
		t.Error("the schema is not JSON")
	}
}
