package config

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit-run/remit/jobctx"
)

// matchesPaths reports whether a rule for a tool, whose name may have a wildcard, has a pattern for paths alone.
func matchesPaths(tool jobctx.ToolName) bool {
	named := func(name string) bool {
		matched, _ := path.Match(string(tool), name) // a malformed name matches none
		return matched
	}
	return slices.ContainsFunc([]string{"read_file", "list_dir", "write_file", "apply_patch"}, named) &&
		!named("shell") && !named("http")
}

// realRules returns the rules that say of real paths what a rule says of paths as people type them.
func (s *source) realRules(rule jobctx.Rule) ([]jobctx.Rule, error) {
	typed := rule.Pattern
	if typed == "" || !matchesPaths(rule.Tool) {
		return []jobctx.Rule{rule}, nil
	}
	if slices.Contains(strings.Split(typed, "/"), "..") {
		return nil, fmt.Errorf("the pattern %.80q has \"..\", and patterns match real paths, which never do: "+
			"write the whole path, or one that is relative to the workspace and inside it", typed)
	}
	rule.Pattern = path.Clean(typed)
	if typed == "~" || strings.HasPrefix(typed, "~/") {
		home, err := s.path("~", false)
		if err != nil {
			return nil, err
		}
		if real, err := filepath.EvalSymlinks(home); err == nil {
			home = real
		}
		rule.Pattern = path.Join(home, typed[1:])
	}
	below := rule
	below.Pattern = path.Join(rule.Pattern, "*")
	if strings.HasPrefix(typed, "./") {
		rule, below = keptInside(rule), keptInside(below)
	}
	if !strings.HasSuffix(typed, "/") {
		return []jobctx.Rule{rule}, nil
	}
	if rule.Tool == "list_dir" { // the folder itself is the first thing to list
		return []jobctx.Rule{rule, below}, nil
	}
	return []jobctx.Rule{below}, nil
}

// keptInside gives an allow its "./" back where a leading * would reach outside the workspace without it.
func keptInside(rule jobctx.Rule) jobctx.Rule {
	if rule.Action == jobctx.Allow && strings.HasPrefix(rule.Pattern, "*") {
		rule.Pattern = "./" + rule.Pattern
	}
	return rule
}
