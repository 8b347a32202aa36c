package sandbox

import (
	"archive/zip"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/remit-run/remit/tools/internal/realpath"
	"github.com/remit-run/remit/tools/internal/toolchain"
)

// withToolchains runs a test with what a worker would give a job.
func withToolchains(t *testing.T, program string, test func(f *fixture)) {
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not installed", program)
	}
	tools := toolchain.Discover(nil)
	for _, mechanism := range []Mechanism{Namespaces, Landlock} {
		t.Run(string(mechanism), func(t *testing.T) {
			f := newFixture(t, Command{Mechanism: mechanism})
			home := f.root + "/data/home"
			env, err := tools.Env(home)
			must(t, err)
			f.Env, f.Toolchains = env, tools.Read()
			f.Write, f.Own, f.Hidden = append(f.Write, home), []string{home}, []string{f.root + "/data"}
			test(f)
		})
	}
}

func TestGoWithADependency(t *testing.T) {
	const module = "module example.test/dep\n"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path.Base(r.URL.Path) {
		case "v1.0.0.info":
			_, _ = fmt.Fprint(w, `{"Version":"v1.0.0"}`)
		case "v1.0.0.mod":
			_, _ = fmt.Fprint(w, module)
		case "v1.0.0.zip":
			archive := zip.NewWriter(w)
			for name, content := range map[string]string{"go.mod": module, "dep.go": "package dep\nconst Answer = 42\n"} {
				file, _ := archive.Create("example.test/dep@v1.0.0/" + name)
				_, _ = fmt.Fprint(file, content)
			}
			_ = archive.Close()
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	t.Setenv("GOPROXY", server.URL)
	t.Setenv("GOSUMDB", "off")
	t.Setenv("GOFLAGS", "-mod=mod -modcacherw")
	withToolchains(t, "go", func(f *fixture) {
		f.put("work/go.mod", "module app\ngo 1.22\nrequire example.test/dep v1.0.0\n")
		f.put("work/app.go", "package app\nimport \"example.test/dep\"\nconst Answer = dep.Answer\n")
		f.put("work/app_test.go", "package app\nimport \"testing\"\nfunc TestAnswer(t *testing.T) { if Answer != 42 { t.Fail() } }\n")
		f.fails("go build")
		if f.Mechanism == Namespaces && !slices.Contains(toolchain.Discover(nil).Registries(), server.Listener.Addr().String()) {
			f.Fatal("the module server is not among the registries")
		}
		f.allow(server.Listener.Addr().(*net.TCPAddr).Port)
		f.succeeds("go build", "downloading example.test/dep")
		// Compiling the standard library takes too long, so go test borrows
		// the cache that built this test. The ordinary user has none.
		if os.Getenv(ordinaryVariable) == "" {
			output, err := exec.Command("go", "env", "GOCACHE").Output()
			must(f.T, err)
			cache, err := realpath.Resolve("/", strings.TrimSpace(string(output)))
			must(f.T, err)
			f.Write, f.Env = append(f.Write, cache), append(f.Env, "GOCACHE="+cache)
			f.succeeds("go test -vet=off", "PASS")
		}
	})
}

func TestGitCommit(t *testing.T) {
	config := t.TempDir() + "/gitconfig"
	must(t, os.WriteFile(config, []byte("[user]\nname = Night Worker\nemail = worker@example.test\n"), 0o600))
	t.Setenv("GIT_CONFIG_GLOBAL", config)
	t.Setenv("GIT_AUTHOR_NAME", "")
	t.Setenv("GIT_AUTHOR_EMAIL", "")
	withToolchains(t, "git", func(f *fixture) {
		f.succeeds("git init -q; git add .; git commit -qm first; git log --format='%an %ae'", "Night Worker worker@example.test")
	})
}

func TestPython(t *testing.T) {
	withToolchains(t, "python3", func(f *fixture) {
		f.succeeds(`python3 -m venv --without-pip v; v/bin/python -c '
import asyncio, shutil, ssl, tempfile
shutil.copy2("file", tempfile.mkdtemp()); asyncio.run(asyncio.sleep(0)); print(6*7)'`, "42")
	})
}

func TestNode(t *testing.T) {
	withToolchains(t, "node", func(f *fixture) {
		f.succeeds(`node -e '
const server = require("http").createServer((_, r) => r.end(require("child_process").execSync("cat file")))
server.listen(0, "127.0.0.1", async () => {
  console.log(await (await fetch("http://127.0.0.1:" + server.address().port)).text()); process.exit() })'`, "mine")
	})
}

func TestCargo(t *testing.T) {
	withToolchains(t, "cargo", func(f *fixture) {
		f.succeeds("cargo new -q --vcs none app; cd app; cargo run -q --offline", "Hello, world!")
	})
}
