package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/fspath"
)

// A manager is a version manager, whose shims need its whole root.
type manager struct{ variable, inHome string }

var managers = []manager{
	{"PYENV_ROOT", ".pyenv"}, {"RBENV_ROOT", ".rbenv"}, {"NODENV_ROOT", ".nodenv"}, {"GOENV_ROOT", ".goenv"},
	{"ASDF_DATA_DIR", ".asdf"}, {"MISE_DATA_DIR", ".local/share/mise"}, {"VOLTA_HOME", ".volta"},
	{"SDKMAN_DIR", ".sdkman"},
}

// managerRoots returns the variables of the managers that are on the PATH.
func (s *Set) managerRoots() map[string]string {
	roots := map[string]string{}
	for _, m := range managers {
		root := s.dir(m.variable, m.inHome)
		if slices.ContainsFunc(s.path, func(dir string) bool { return fspath.Within(root, dir) }) {
			roots[m.variable] = root
		}
	}
	if root := s.dir("RUSTUP_HOME", ".rustup"); s.lookPath("cargo") != "" && exists(root, "toolchains") {
		roots["RUSTUP_HOME"] = root
	}
	return roots
}

// What programs in these places need is given by the sandbox itself.
var (
	systemPrefixes = []string{"/", "/usr", "/usr/local"}
	systemBins     = []string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}
)

// prefixParts are what an installation keeps beside its bin folder. The rest
// is left out: a bin folder may as well sit in a project or beside credentials.
var prefixParts = []string{
	"lib", "lib64", "libexec", "include", "share", "boot", "pyvenv.cfg", "conda-meta", "ssl", "Cellar", "opt",
}

// credentialNames are left out of any folder that holds them directly.
var credentialNames = []string{
	"credentials", "credentials.toml", ".npmrc", ".netrc", ".pypirc", ".condarc", ".git-credentials", "pip.conf",
	".env", ".ssh", ".aws", ".gnupg", "private", "keyrings",
}

// findFolders works out the answer of Read.
func (s *Set) findFolders() []string {
	paths := slices.Clone(s.extra)
	for _, root := range s.managerRoots() {
		paths = append(paths, root)
	}
	seen := map[string]bool{}
	for _, dir := range s.path {
		paths = append(paths, s.installation(dir, seen)...)
	}
	for _, name := range slices.Concat(certificateVariables, []string{"GOROOT", "JAVA_HOME"}) {
		paths = append(paths, filepath.SplitList(s.env[name])...)
	}
	paths = append(paths, s.settings().localPaths()...)

	var safe []string
	for _, path := range paths {
		if filepath.IsAbs(path) && !s.holdsHome(path) {
			safe = append(safe, withoutCredentials(filepath.Clean(path))...)
		}
	}
	return distinct.Sorted(safe)
}

// installation returns a folder of programs and what those programs need.
func (s *Set) installation(bin string, seen map[string]bool) []string {
	real, err := filepath.EvalSymlinks(bin)
	if err != nil || seen[bin] {
		return nil
	}
	seen[bin] = true
	paths := []string{bin}
	prefix := filepath.Dir(real)
	if slices.Contains(systemBins, real) {
		return paths
	}
	if filepath.Base(real) == "condabin" {
		paths = append(paths, s.installation(filepath.Join(prefix, "bin"), seen)...)
	}
	if isBin(real) && !slices.Contains(systemPrefixes, prefix) && !s.holdsHome(prefix) {
		paths = append(paths, s.prefix(prefix, seen)...)
	}
	entries, _ := os.ReadDir(real)
	for _, entry := range entries {
		link := filepath.Join(real, entry.Name())
		if entry.Type()&fs.ModeSymlink == 0 || !isProgram(link) {
			continue
		}
		target, err := filepath.EvalSymlinks(link)
		if err != nil || filepath.Dir(target) == real {
			continue
		}
		paths = append(paths, link)
		if modules, _, ok := strings.Cut(target, "/node_modules/"); ok {
			paths = append(paths, modules+"/node_modules")
		} else if isBin(filepath.Dir(target)) {
			paths = append(paths, s.installation(filepath.Dir(target), seen)...)
		}
	}
	return paths
}

func isBin(dir string) bool { return filepath.Base(dir) == "bin" || filepath.Base(dir) == "sbin" }

// prefix returns what programs need of the folder above their bin folder.
func (s *Set) prefix(prefix string, seen map[string]bool) (paths []string) {
	isGo, isJava := exists(prefix, "src", "runtime") && exists(prefix, "pkg", "tool"), exists(prefix, "release") &&
		exists(prefix, "bin", "java")
	if isGo || isJava {
		return []string{prefix}
	}
	for _, part := range prefixParts {
		if part != "share" || filepath.Base(prefix) != ".local" { // that one holds the user's own data
			paths = append(paths, filepath.Join(prefix, part))
		}
	}
	if base := readINI(filepath.Join(prefix, "pyvenv.cfg"))["home"]; filepath.IsAbs(base) {
		paths = append(paths, s.installation(base, seen)...)
	}
	if exists(prefix, "conda-meta") {
		compilers, _ := filepath.Glob(filepath.Join(prefix, "*-conda-*"))
		paths = append(paths, compilers...)
	}
	return paths
}

// holdsHome reports whether a path is, or contains, somebody's home folder.
func (s *Set) holdsHome(path string) bool {
	real, err := filepath.EvalSymlinks(path)
	if err != nil {
		return false
	}
	home, _ := filepath.EvalSymlinks(s.home)
	return fspath.Within(real, home) || slices.Contains([]string{"/", "/root", "/home", "/Users"}, real) ||
		filepath.Dir(real) == "/home" || filepath.Dir(real) == "/Users"
}

// withoutCredentials returns a path if it exists, or, for a folder that holds
// credentials, its other entries.
func withoutCredentials(path string) (paths []string) {
	if !exists(path) || slices.Contains(credentialNames, filepath.Base(path)) {
		return nil
	}
	if !slices.ContainsFunc(credentialNames, func(name string) bool { return exists(path, name) }) {
		return []string{path}
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		// Cargo accepts a token in its configuration too.
		name := entry.Name()
		if !slices.Contains(credentialNames, name) && name != "config" && name != "config.toml" {
			paths = append(paths, filepath.Join(path, name))
		}
	}
	return paths
}
