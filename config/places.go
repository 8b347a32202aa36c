package config

import (
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/remit-run/remit/jobctx"
)

// orEverything lets "*" stand in place of what f reads.
func orEverything(f form[string]) form[string] {
	read := f.read
	f.read = func(v value) string {
		if v.Text == jobctx.Everything {
			return v.Text
		}
		return read(v)
	}
	return f
}

// pathForm reads a path with "~" expanded. If anchored, a relative one starts at the file's folder.
func pathForm(anchored bool) form[string] {
	f := parsed(func(v value, s string) (string, error) {
		if v.Null() && v.Text != "~" {
			return "", fmt.Errorf("to YAML %s means nothing: remove it, or write ./%[1]s for a path of that name",
				v.Text)
		}
		return v.path(s, anchored)
	})
	f.tildeIsHome = true
	return f
}

func (s *source) path(path string, anchored bool) (string, error) {
	switch {
	case strings.Contains(path, "${{") || strings.HasPrefix(path, "$"):
		return "", fmt.Errorf(
			"%.80q is not filled in: a path takes no template or variable, only ~ for the home folder", path)
	case strings.Contains(path, "*"):
		return "", fmt.Errorf("%.80q has a wildcard: name a file, or a folder, which covers all that is below it", path)
	case path == "~" || strings.HasPrefix(path, "~/"):
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("~ cannot be expanded (%w): write the whole path", err)
		}
		return filepath.Join(home, path[1:]), nil
	case strings.HasPrefix(path, "~"):
		return "", fmt.Errorf("%.80q names another user's home: write the whole path", path)
	case anchored && !filepath.IsAbs(path):
		return filepath.Join(s.dir, path), nil
	}
	return filepath.Clean(path), nil
}

var hostEntry = regexp.MustCompile(`^(\*|(?:\*\.)?[\pL\pN_][\pL\pM\pN_.-]*|\[[0-9a-f:.]+\])(?::([1-9]\d{0,4}))?$`)

var networkEntry = parsed(func(_ value, s string) (string, error) {
	s = strings.ToLower(s)
	if _, err := netip.ParseAddr(s); err == nil || s == jobctx.Packages {
		return s, nil
	}
	if match := hostEntry.FindStringSubmatch(s); match != nil && (len(match[2]) < 5 || match[2] <= "65535") {
		return s, nil
	}
	hint := ""
	if address, err := url.Parse(s); err == nil && address.Host != "" {
		hint = "; did you mean " + address.Host + "?"
	} else if strings.HasPrefix(s, "@") {
		hint = "; did you mean " + jobctx.Packages + "?"
	}
	return "", fmt.Errorf("%.80q is not host, *.domain, host:port or @packages%s", s, hint)
})

// The text is not quoted in the message, because an address may hold a password.
var webAddress = then(text, func(v value, s string) string {
	if address, err := url.Parse(s); err != nil || address.Host == "" ||
		address.Scheme != "http" && address.Scheme != "https" {
		v.fail("it is not an address that starts with http:// or https://")
	}
	return s
})
