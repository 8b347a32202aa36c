// Package toolchain finds what the worker's compilers, interpreters and
// package managers need in order to work inside the sandbox with no set-up:
// folders to read, a clean environment, and the registries that they use.
package toolchain

import (
	"context"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/remit-run/remit/internal/distinct"
)

// A Set is the toolchains of one worker. Each answer is worked out on first
// use and then kept. It is safe for concurrent use.
type Set struct {
	env   map[string]string // the worker's, as Discover found it
	home  string
	path  []string
	extra []string

	read       func() []string
	settings   func() *settings
	managers   func() map[string]string
	identity   func() map[string]string
	registries func() []string
}

// Discover returns the toolchains behind the worker's PATH. Extra lists more
// folders to read.
func Discover(extra []string) *Set {
	s := &Set{env: map[string]string{}, extra: slices.Clone(extra)}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); value != "" {
			s.env[name] = value
		}
	}
	s.home = s.env["HOME"]
	if !filepath.IsAbs(s.home) {
		s.home = "/"
		if account, err := user.Current(); err == nil && filepath.IsAbs(account.HomeDir) {
			s.home = account.HomeDir
		}
	}
	for _, dir := range filepath.SplitList(s.env["PATH"]) {
		dir = filepath.Clean(dir)
		if filepath.IsAbs(dir) {
			s.path = distinct.Append(s.path, dir)
		}
	}
	if len(s.path) == 0 {
		s.path = []string{"/usr/local/bin", "/usr/bin", "/bin"}
	}
	s.read = sync.OnceValue(s.findFolders)
	s.settings = sync.OnceValue(s.readSettings)
	s.managers = sync.OnceValue(s.managerRoots)
	s.identity = sync.OnceValue(s.gitIdentity)
	s.registries = sync.OnceValue(s.findRegistries)
	return s
}

// Read returns the files and folders that the toolchains need to read. It
// never includes a whole home folder or a known credential file.
func (s *Set) Read() []string { return slices.Clone(s.read()) }

// Registries returns what `@packages` means, as "host" or "host:port". The
// first call runs go, npm and python, and may take a second.
func (s *Set) Registries() []string { return slices.Clone(s.registries()) }

// dir returns the folder that a variable names, or else its default in home.
func (s *Set) dir(variable, inHome string) string {
	if dir := s.env[variable]; filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	return filepath.Join(s.home, inHome)
}

func (s *Set) lookPath(name string) string {
	for _, dir := range s.path {
		if path := filepath.Join(dir, name); isProgram(path) {
			return path
		}
	}
	return ""
}

// ask runs one of the worker's programs outside any project, and returns its
// output, or nothing if it is missing or fails.
func (s *Set) ask(name string, args ...string) string {
	program := s.lookPath(name)
	if program == "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	cmd.Env = append(list(s.env), "HOME="+s.home, "GOTOOLCHAIN=local", "npm_config_update_notifier=false")
	output, err := cmd.Output()
	if err != nil {
		return ""
	}
	return string(output)
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}
