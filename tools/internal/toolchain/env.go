package toolchain

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"slices"
	"strings"
)

var (
	localeVariables = []string{
		"LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME", "TZ",
	}
	certificateVariables = []string{
		"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO",
		"GIT_SSL_CAPATH", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE",
	}
	versionVariables = []string{
		"GOROOT", "JAVA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION",
		"GOENV_VERSION", "RUSTUP_TOOLCHAIN", "RUSTUP_AUTO_INSTALL", "ASDF_DIR",
	}
	// hostVariables name places and settings that only an unconfined command can use.
	hostVariables = []string{
		"GOPATH", "GOBIN", "GOCACHE", "GOMODCACHE", "GOENV", "CARGO_HOME", "NVM_DIR", "PIP_CONFIG_FILE",
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
	}
)

// Env returns the whole environment of a sandboxed command. It creates home,
// and keeps in it the few settings that no variable can carry.
func (s *Set) Env(home string) ([]string, error) {
	if err := writeHome(home, s.settings().files); err != nil {
		return nil, fmt.Errorf("prepare the job's home folder %s: %w", home, err)
	}
	env := s.baseEnv()
	maps.Copy(env, s.settings().env)
	maps.Copy(env, s.identity())
	maps.Copy(env, map[string]string{
		"HOME": home,
		// In a user namespace other people's files appear to be nobody's, which
		// git distrusts, and tar as root would fail to restore owners.
		"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": "*",
		"TAR_OPTIONS":         "--no-same-owner",
		"GIT_CONFIG_NOSYSTEM": "1",
		"GIT_TERMINAL_PROMPT": "0",
	})
	if base := s.dir("PYTHONUSERBASE", ".local"); slices.Contains(s.path, base+"/bin") {
		env["PYTHONUSERBASE"] = base // where the programs in that folder find their packages
	}
	return list(env), nil
}

// HostEnv returns the whole environment of an unconfined command: what cron
// would give it, and the worker's toolchain, certificate and proxy settings.
func (s *Set) HostEnv() []string {
	env := s.baseEnv()
	env["HOME"], env["SHELL"] = s.home, "/bin/sh"
	s.pass(env, hostVariables)
	for name, value := range s.env {
		if setting, ok := registrySetting(name); ok {
			env[setting] = scrub(value)
		}
	}
	return list(env)
}

func (s *Set) baseEnv() map[string]string {
	env := s.managerRoots()
	env["PATH"] = strings.Join(s.path, ":")
	name := cmp.Or(s.env["USER"], s.env["LOGNAME"])
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	env["USER"], env["LOGNAME"] = name, name
	s.pass(env, slices.Concat(localeVariables, certificateVariables, versionVariables))
	return env
}

func (s *Set) pass(env map[string]string, names []string) {
	for _, name := range names {
		env[name] = s.env[name]
	}
}

// gitIdentity returns the worker's git name and mail as variables.
func (s *Set) gitIdentity() map[string]string {
	config := map[string]string{}
	for entry := range strings.SplitSeq(s.ask("git", "config", "-z", "--get-regexp", `^(user|author|committer)\.(name|email)$`), "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		config[key] = value
	}
	env := map[string]string{"EMAIL": s.env["EMAIL"]}
	for _, role := range []string{"author", "committer"} {
		for _, field := range []string{"name", "email"} {
			name := strings.ToUpper("GIT_" + role + "_" + field)
			env[name] = cmp.Or(s.env[name], config[role+"."+field], config["user."+field])
		}
	}
	return env
}

// list returns the variables that have a value, sorted.
func list(env map[string]string) (entries []string) {
	for name, value := range env {
		if value != "" {
			entries = append(entries, name+"="+value)
		}
	}
	slices.Sort(entries)
	return entries
}

// writeHome puts files in a folder that jobs can write. Whatever a job left in
// their way is replaced and never opened, and os.Root keeps a job that is
// running meanwhile from leading a write out of the folder.
func writeHome(home string, files map[string][]byte) error {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	if info, err := os.Lstat(home); err != nil || !info.IsDir() {
		return cmp.Or(err, errors.New("it is a symbolic link; remove it"))
	}
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for name, content := range files {
		if err := replace(root, name, content); err != nil {
			return err
		}
	}
	return nil
}

func replace(root *os.Root, name string, content []byte) error {
	for i, c := range name {
		if c != '/' {
			continue
		}
		if info, err := root.Lstat(name[:i]); err == nil && !info.IsDir() {
			_ = root.Remove(name[:i])
		}
		if err := root.Mkdir(name[:i], 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if info, err := root.Lstat(name); err == nil && info.IsDir() {
		_ = root.RemoveAll(name)
	}
	temporary := name + "." + rand.Text()
	file, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err == nil {
		err = root.Rename(temporary, name)
	}
	if err != nil {
		_ = root.Remove(temporary)
	}
	return err
}
