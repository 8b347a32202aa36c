package toolchain

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/remit-run/remit/internal/distinct"
)

func (s *Set) findRegistries() []string {
	finders := []func() []string{s.goRegistries, s.npmRegistries, s.pipRegistries, s.cargoRegistries}
	found := make([][]string, len(finders))
	var group sync.WaitGroup
	for i, find := range finders {
		group.Go(func() { found[i] = find() })
	}
	group.Wait()

	var entries []string
	for _, location := range slices.Concat(found...) {
		if entry := entryFor(location); entry != "" {
			entries = append(entries, entry)
		}
	}
	return distinct.Sorted(entries)
}

// entryFor returns the network entry for a web URL, or nothing for any other text.
func entryFor(location string) string {
	scheme, rest, _ := strings.Cut(strings.TrimPrefix(scrub(location), "sparse+"), "://")
	host, _, _ := strings.Cut(rest, "/")
	u, err := url.Parse(scheme + "://" + strings.ToLower(host))
	switch {
	case err != nil || scheme != "http" && scheme != "https" || strings.Contains(host, "*"):
		return ""
	case u.Port() == "":
		return u.Hostname()
	}
	return u.Host
}

// values returns the items of the settings whose names fit.
func (s *Set) values(fits func(name string) bool) (values []string) {
	for name, value := range s.settings().env {
		if fits(name) {
			values = append(values, items(value)...)
		}
	}
	return values
}

func (s *Set) goRegistries() (locations []string) {
	proxies, sums, _ := strings.Cut(s.ask("go", "env", "GOPROXY", "GOSUMDB"), "\n")
	named := items(proxies)
	// GOSUMDB is a name, then perhaps "+key", then perhaps a URL to use instead.
	if fields := strings.Fields(sums); len(fields) > 1 {
		named = append(named, fields[1])
	} else if len(fields) == 1 {
		name, _, _ := strings.Cut(fields[0], "+")
		named = append(named, name)
	}
	for _, location := range named {
		if !strings.Contains(location, "://") && strings.ContainsAny(location, ".:") { // not "direct" or "off"
			location = "https://" + location
		}
		locations = append(locations, location)
	}
	return locations
}

func (s *Set) npmRegistries() []string {
	locations := s.values(func(name string) bool { return strings.HasSuffix(strings.ToLower(name), "registry") })
	if s.settings().env["npm_config_registry"] == "" {
		locations = append(locations, strings.Fields(s.ask("npm", "config", "get", "registry"))...)
	}
	return locations
}

// pipDefaults prints pip's built-in index and the host of its files. Where pip
// is not installed, the copy that Python seeds virtual environments with serves.
const pipDefaults = `
import glob, os, sys
try:
    import ensurepip
    sys.path += glob.glob(os.path.dirname(ensurepip.__file__) + "/_bundled/pip*.whl")
except ImportError:
    pass
sys.path += glob.glob("/usr/share/python-wheels/pip*.whl")
from pip._internal.models.index import PyPI
print(PyPI.simple_url, "https://" + PyPI.file_storage_domain)
`

func (s *Set) pipRegistries() []string {
	locations := s.values(func(name string) bool {
		return strings.HasSuffix(name, "_INDEX_URL") || name == "UV_DEFAULT_INDEX" || name == "PIP_FIND_LINKS"
	})
	defaults := strings.Fields(s.ask("python3", "-c", pipDefaults))
	index := s.settings().env["PIP_INDEX_URL"]
	if len(defaults) > 0 && (index == "" || slices.ContainsFunc(locations, func(l string) bool {
		return entryFor(l) == entryFor(defaults[0])
	})) {
		locations = append(locations, defaults...)
	}
	return locations
}

// cargoRegistries adds to the configured indexes what cargo has cached. Cargo
// has no command that prints its default, but each cached index is in a folder
// named HOST-HASH, with a config.json that says where downloads come from.
func (s *Set) cargoRegistries() []string {
	config := s.settings().cargo
	locations := s.values(func(name string) bool { return strings.HasPrefix(name, "CARGO_REGISTRIES_") })
	for _, source := range config.Source {
		locations = append(locations, source.Registry)
	}
	for _, registry := range config.Registries {
		locations = append(locations, registry.Index)
	}
	configured := map[string]bool{}
	for _, location := range locations {
		host, _, _ := strings.Cut(entryFor(location), ":")
		configured[host] = true
	}
	indexes := filepath.Join(s.dir("CARGO_HOME", ".cargo"), "registry", "index")
	entries, _ := os.ReadDir(indexes)
	for _, entry := range entries {
		var index struct {
			Downloads string `json:"dl"`
		}
		data, _ := os.ReadFile(filepath.Join(indexes, entry.Name(), "config.json"))
		host := entry.Name()[:max(strings.LastIndexByte(entry.Name(), '-'), 0)]
		switch {
		case json.Unmarshal(data, &index) != nil:
		case configured[host]:
			locations = append(locations, index.Downloads)
		case config.Source["crates-io"].ReplaceWith == "":
			locations = append(locations, "https://"+host, index.Downloads)
		}
	}
	return locations
}
