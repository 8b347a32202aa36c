package toolchain

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/remit-run/remit/internal/fspath"
)

// worker gives the test an empty environment and a home folder with these
// files. A content of "-> target" makes a link, and ~ stands for the folder.
func worker(t *testing.T, files map[string]string, env ...string) string {
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		t.Setenv(name, "")
	}
	for _, entry := range append(env, "HOME=~") {
		name, value, _ := strings.Cut(strings.ReplaceAll(entry, "~", home), "=")
		t.Setenv(name, value)
	}
	// Otherwise `go` leaves a process behind, which writes here while the folder is being removed.
	telemetry := filepath.Join(home, ".config/go/telemetry")
	must(t, os.MkdirAll(telemetry, 0o755))
	must(t, os.WriteFile(filepath.Join(telemetry, "mode"), []byte("off"), 0o644))
	for name, content := range files {
		path, content := filepath.Join(home, name), strings.ReplaceAll(content, "~", home)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(content), 0o755))
		}
	}
	return home
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRead(t *testing.T) {
	needed := []string{
		"bin/tool", ".cargo/bin/cargo", ".rustup/toolchains/stable/rustc", ".pyenv/shims/python", ".pyenv/versions/3/python",
		".nvm/versions/node/v22/bin/node", ".nvm/versions/node/v22/lib/node_modules/npm/index.js", "sdk/go/bin/go", "sdk/go/src/runtime/a.go",
		"sdk/go/pkg/tool/compile", ".local/share/pipx/venvs/ruff/bin/ruff", ".local/share/pipx/venvs/ruff/lib/ruff.py",
		"app/.venv/bin/activate", "pythons/3/bin/python", "pythons/3/lib/os.py", "company.pem", "extra/tool", "app/bin/run",
	}
	secret := []string{
		".ssh/id", ".cargo/credentials.toml", ".cargo/config.toml", ".local/share/remit/key", "app/.env", "app/main.py", "lib/notes",
		".nvm/versions/node/v22/etc/npmrc", "extra/.netrc", "relative/tool",
	}
	files := map[string]string{".local/bin/ruff": "-> ~/.local/share/pipx/venvs/ruff/bin/ruff", "app/.venv/pyvenv.cfg": "home = ~/pythons/3/bin", "alias": "-> ~"}
	for _, name := range slices.Concat(needed, secret) {
		files[name] = ""
	}
	home := worker(t, files, "SSL_CERT_FILE=~/company.pem",
		"PATH=~:~/alias:~/bin:~/.cargo/bin:~/.pyenv/shims:~/.nvm/versions/node/v22/bin:~/sdk/go/bin:~/.local/bin:~/app/.venv/bin:~/app/bin:relative:.:")
	t.Chdir(home)
	read := Discover([]string{home + "/extra", home + "/.cargo", filepath.Dir(home)}).Read()
	for _, name := range slices.Concat(needed, secret) {
		got := slices.ContainsFunc(read, func(dir string) bool { return !filepath.IsAbs(dir) || fspath.Within(dir, filepath.Join(home, name)) })
		if got != slices.Contains(needed, name) {
			t.Errorf("%s: readable is %v", name, got)
		}
	}
}

var configured = map[string]string{
	".config/go/env":       "GOPROXY=https://me:hunter2@go.test/mod,direct\nGOAUTH=hunter2\n",
	".npmrc":               "registry=https://npm.test:4873/\n@team:registry=https://team.test\n//npm.test/:_authToken=hunter2\n",
	".config/pip/pip.conf": "[global]\nindex-url = https://me:hunter2@pip.test/simple\nextra-index-url =\n  https://a.test/?key=hunter2\n  https://b.test\n",
	".cargo/config.toml": "[source.crates-io]\nreplace-with = 'mirror'\n[registries.mirror]\nindex = 'sparse+https://cargo.test/index/'\n" +
		"token = 'hunter2'\n[registry]\ntoken = 'hunter2'\n",
	".cargo/registry/index/cargo.test-0123/config.json": `{"dl": "https://files.cargo.test/{crate}/{version}"}`,
	".cargo/registry/index/stale.test-0123/config.json": `{"dl": "https://stale.test"}`,
}

func TestEnvironmentsCarrySettingsAndNoCredentials(t *testing.T) {
	home := worker(t, configured, "PATH=/usr/bin:.", "TZ=Europe/Berlin", "REMIT_KEY=hunter2", "AWS_SECRET_ACCESS_KEY=hunter2",
		"NPM_CONFIG__AUTH=hunter2", "CARGO_REGISTRIES_MIRROR_TOKEN=hunter2", "HTTPS_PROXY=http://proxy.test", "LD_PRELOAD=hunter2")
	job := t.TempDir() + "/home"
	set := Discover(nil)
	env, err := set.Env(job)
	must(t, err)
	cargo, err := os.ReadFile(job + "/.cargo/config.toml")
	must(t, err)
	for got, wants := range map[string][]string{
		strings.Join(env, "\n"): {
			"HOME=" + job, "PATH=/usr/bin\n", "TZ=Europe/Berlin", "GOPROXY=https://go.test/mod,direct", "npm_config_registry=https://npm.test:4873/",
			"npm_config_@team:registry=https://team.test", "PIP_INDEX_URL=https://pip.test/simple", "PIP_EXTRA_INDEX_URL=https://a.test/ https://b.test",
		},
		strings.Join(set.HostEnv(), "\n"): {"HOME=" + home, "LOGNAME=", "HTTPS_PROXY=http://proxy.test"},
		string(cargo):                     {"replace-with = 'mirror'", "sparse+https://cargo.test/index/"},
	} {
		for _, want := range wants {
			if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
				t.Errorf("want %q and no credential in:\n%s", want, got)
			}
		}
	}
	if slices.Contains(env, "HTTPS_PROXY=http://proxy.test") {
		t.Error("the worker's proxy reached the sandbox")
	}
}

func TestEnvFollowsNoLinkInHome(t *testing.T) {
	worker(t, configured)
	for link, target := range map[string]string{"home": "", "home/.cargo": "", "home/.cargo/config.toml": "/config.toml"} {
		job, outside := t.TempDir(), t.TempDir()
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(job, link)), 0o755))
		must(t, os.Symlink(outside+target, filepath.Join(job, link)))
		_, err := Discover(nil).Env(job + "/home")
		if entries, _ := os.ReadDir(outside); len(entries) > 0 || (err != nil) != (link == "home") {
			t.Errorf("with a link at %s: wrote %v outside, and returned %v", link, entries, err)
		}
	}
}

func TestConfiguredRegistries(t *testing.T) {
	program, err := exec.LookPath("go")
	if err != nil {
		t.Skip("go is not installed")
	}
	worker(t, configured, "PATH="+filepath.Dir(program), "GOENV=~/.config/go/env", "GOSUMDB=sum.test+key https://sums.test:8443")
	got := Discover(nil).Registries()
	want := []string{"a.test", "b.test", "cargo.test", "files.cargo.test", "go.test", "npm.test:4873", "pip.test", "sums.test:8443", "team.test"}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDefaultRegistriesComeFromTheToolchains(t *testing.T) {
	set := Discover(nil)
	for program, find := range map[string]func() []string{"npm": set.npmRegistries, "pip3": set.pipRegistries} {
		t.Run(program, func(t *testing.T) {
			if set.lookPath(program) == "" {
				t.Skipf("%s is not installed", program)
			}
			if found := find(); !slices.ContainsFunc(found, func(location string) bool { return entryFor(location) != "" }) {
				t.Errorf("found only %v", found)
			}
		})
	}
}

func BenchmarkDiscover(b *testing.B) {
	home := b.TempDir()
	for b.Loop() {
		set := Discover(nil)
		if _, err := set.Env(home); err != nil || len(set.Read()) == 0 {
			b.Fatal("nothing was discovered: ", err)
		}
	}
}

// Jobs share a home folder, and one may clear it while another starts.
func TestEnvSurvivesAJobClearingItsHome(t *testing.T) {
	worker(t, configured)
	set, home := Discover(nil), t.TempDir()
	for range 200 {
		_, err := set.Env(home)
		must(t, err)
		var job sync.WaitGroup
		job.Go(func() { _ = os.RemoveAll(home + "/.cargo") }) // it fails if a file arrives meanwhile
		_, err = set.Env(home)
		job.Wait()
		must(t, err)
	}
}
