package toolchain

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// settings are the worker's package-manager settings, less credentials. They
// are read from files, as asking npm or pip takes a large part of a second.
type settings struct {
	env   map[string]string
	files map[string][]byte // for the job's home, by relative path
	cargo cargoConfig
}

// A cargoConfig holds the keys that say where crates come from, and no token.
type cargoConfig struct {
	Source     map[string]cargoSource   `toml:"source,omitempty"`
	Registries map[string]cargoRegistry `toml:"registries,omitempty"`
}

type cargoSource struct {
	ReplaceWith   string `toml:"replace-with,omitempty"`
	Registry      string `toml:"registry,omitempty"`
	Directory     string `toml:"directory,omitempty"`
	LocalRegistry string `toml:"local-registry,omitempty"`
}

type cargoRegistry struct {
	Index string `toml:"index,omitempty"`
}

var settingNames = []string{
	"GOPROXY", "GOSUMDB", "GONOSUMDB", "GONOPROXY", "GOPRIVATE", "GOINSECURE", "GOFLAGS", "GOTOOLCHAIN", "CGO_ENABLED",
	"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "PIP_FIND_LINKS", "PIP_NO_INDEX", "PIP_CERT",
	"PIP_DISABLE_PIP_VERSION_CHECK", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "COREPACK_NPM_REGISTRY",
}

// registrySetting reports whether a variable is passed on, and under what name.
func registrySetting(name string) (string, bool) {
	if key, ok := strings.CutPrefix(strings.ToLower(name), "npm_config_"); ok {
		key = strings.Replace(key, "strict-ssl", "strict_ssl", 1)
		scoped := strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry")
		return "npm_config_" + key, scoped || key == "registry" || key == "cafile" || key == "strict_ssl"
	}
	return name, slices.Contains(settingNames, name) ||
		strings.HasPrefix(name, "CARGO_REGISTRIES_") && strings.HasSuffix(name, "_INDEX")
}

func (s *Set) readSettings() *settings {
	found := &settings{env: map[string]string{}, files: map[string][]byte{}}
	set := func(name, value string) {
		if name, ok := registrySetting(name); ok && value != "" {
			found.env[name] = scrub(value)
		}
	}
	config := s.dir("XDG_CONFIG_HOME", ".config")
	native := config
	if runtime.GOOS == "darwin" {
		native = filepath.Join(s.home, "Library", "Application Support")
	}
	for name, value := range readINI(cmp.Or(s.env["GOENV"], filepath.Join(native, "go", "env"))) {
		set(name, value)
	}
	for _, file := range s.npmFiles() {
		for key, value := range readINI(file) {
			// A ${VARIABLE} could bring in a token, so it is not filled in.
			if !strings.Contains(value, "${") {
				set("npm_config_"+key, strings.Trim(value, `"'`))
			}
		}
	}
	for _, file := range s.pipFiles(config, native) {
		values := readINI(file)
		for _, section := range []string{"global.", "install."} {
			for key, value := range values {
				if key, ok := strings.CutPrefix(key, section); ok {
					set("PIP_"+strings.ToUpper(strings.ReplaceAll(key, "-", "_")), value)
				}
			}
		}
	}
	for name, value := range s.env {
		set(name, value)
	}
	s.readCargo(found)
	s.readVersions(found, config)
	return found
}

// pipFiles returns pip's configuration files, weakest first.
func (s *Set) pipFiles(config, native string) []string {
	files := []string{
		"/etc/xdg/pip/pip.conf", "/etc/pip.conf", filepath.Join(s.home, ".pip", "pip.conf"),
		filepath.Join(config, "pip", "pip.conf"), filepath.Join(native, "pip", "pip.conf"),
	}
	if venv := s.env["VIRTUAL_ENV"]; venv != "" {
		files = append(files, filepath.Join(venv, "pip.conf"))
	}
	return append(files, s.env["PIP_CONFIG_FILE"])
}

// npmFiles returns npm's configuration files, weakest first.
func (s *Set) npmFiles() []string {
	files := []string{"/etc/npmrc"}
	if node, err := filepath.EvalSymlinks(s.lookPath("node")); err == nil && filepath.IsAbs(node) {
		files = append(files, filepath.Join(node, "..", "..", "etc", "npmrc"))
	}
	variable := func(name string) string { return cmp.Or(s.env[name], s.env[strings.ToUpper(name)]) }
	return append(files, variable("npm_config_globalconfig"),
		cmp.Or(variable("npm_config_userconfig"), filepath.Join(s.home, ".npmrc")))
}

// readCargo makes a file, because cargo takes no source replacement from variables.
func (s *Set) readCargo(found *settings) {
	home := s.dir("CARGO_HOME", ".cargo")
	data, err := os.ReadFile(filepath.Join(home, "config"))
	if err != nil {
		data, _ = os.ReadFile(filepath.Join(home, "config.toml"))
	}
	config := &found.cargo
	if toml.Unmarshal(data, config) != nil || len(config.Source)+len(config.Registries) == 0 {
		return
	}
	for name, source := range config.Source {
		source.Registry = scrub(source.Registry)
		for _, dir := range []*string{&source.Directory, &source.LocalRegistry} {
			if *dir != "" && !filepath.IsAbs(*dir) {
				*dir = filepath.Join(filepath.Dir(home), *dir)
			}
		}
		config.Source[name] = source
		if source.Registry+source.Directory+source.LocalRegistry == "" && name != "crates-io" {
			delete(config.Source, name) // a git source, whose location is not passed on
		}
	}
	for name, registry := range config.Registries {
		config.Registries[name] = cargoRegistry{Index: scrub(registry.Index)}
	}
	if data, err := toml.Marshal(config); err == nil {
		found.files[".cargo/config.toml"] = data
	}
}

// readVersions carries over the default versions that asdf and mise keep in
// the home folder. Variables would override a project's own choice.
func (s *Set) readVersions(found *settings, config string) {
	if data, err := os.ReadFile(filepath.Join(s.home, ".tool-versions")); err == nil {
		found.files[".tool-versions"] = data
	}
	var mise struct {
		Tools map[string]any `toml:"tools"` // a version, a list or a table
	}
	if data, err := os.ReadFile(filepath.Join(config, "mise", "config.toml")); err == nil &&
		toml.Unmarshal(data, &mise) == nil {
		if data, err := toml.Marshal(mise); err == nil {
			found.files[".config/mise/config.toml"] = []byte(scrub(string(data)))
		}
	}
}

// localPaths returns the certificates and on-disk registries that settings name.
func (found *settings) localPaths() (paths []string) {
	for _, name := range []string{
		"GOPROXY", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_CERT", "npm_config_cafile",
	} {
		for _, item := range items(found.env[name]) {
			paths = append(paths, strings.TrimPrefix(item, "file://"))
		}
	}
	for _, source := range found.cargo.Source {
		paths = append(paths, source.Directory, source.LocalRegistry)
	}
	return paths
}

// items splits a list as Go or pip writes one.
func items(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(",| \t\n", r) })
}

var (
	urlUser  = regexp.MustCompile(`://[^/\s]*@`)
	urlQuery = regexp.MustCompile(`(://[^\s?,|]*)\?[^\s,|'"]*`)
)

// scrub removes the user, password and query from every URL in a value.
func scrub(value string) string {
	return urlQuery.ReplaceAllString(urlUser.ReplaceAllString(value, "://"), "$1")
}

// readINI returns a file's values by "section.key", or by key before any
// section. In a section, an indented line continues the value above it.
func readINI(path string) map[string]string {
	data, _ := os.ReadFile(path)
	values := map[string]string{}
	var section, last string
	for line := range strings.Lines(string(data)) {
		text := strings.TrimSpace(line)
		indented := text != "" && line[0] != text[0]
		switch key, value, ok := strings.Cut(text, "="); {
		case text == "" || text[0] == '#' || text[0] == ';':
		case text[0] == '[':
			section, last = strings.Trim(text, "[]")+".", ""
		case section != "" && last != "" && indented:
			values[last] = strings.TrimSpace(values[last] + " " + text)
		case ok:
			last = section + strings.TrimSpace(key)
			values[last] = strings.TrimSpace(value)
		}
	}
	return values
}
