package toolchain

import (
	"cmp"
	"fmt"
	"maps"
	"os/user"
	"slices"
	"strings"
)

var (
	localeVariables = []string{
		"LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC",
		"LC_TIME", "TZ",
	}
	certificateVariables = []string{
		"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
		"GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE",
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
		return nil, fmt.Errorf("prepare the job's home folder %s, which may be removed to start afresh: %w", home, err)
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

// baseEnv returns what confined and unconfined commands both get.
func (s *Set) baseEnv() map[string]string {
	env := maps.Clone(s.managers())
	env["PATH"] = strings.Join(s.path, ":")
	name := cmp.Or(s.env["USER"], s.env["LOGNAME"])
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	env["USER"], env["LOGNAME"] = name, name
	s.pass(env, slices.Concat(localeVariables, certificateVariables, versionVariables))
	return env
}

// pass copies variables of the worker's into env.
func (s *Set) pass(env map[string]string, names []string) {
	for _, name := range names {
		env[name] = s.env[name]
	}
}

// gitIdentity returns the worker's git name and mail as variables.
func (s *Set) gitIdentity() map[string]string {
	config := map[string]string{}
	for entry := range strings.SplitSeq(s.ask("git",
		"config", "-z", "--get-regexp", `^(user|author|committer)\.(name|email)$`), "\x00") {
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
