package lint

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/builtin"
)

var (
	// colonStar is the way of other tools to say "with any arguments".
	colonStar = regexp.MustCompile(`^([\w./+-]+(?: [\w./+-]+)*):\*$`)
	// quotedWords finds quotes where a shell would remove them, and not those in it's or print("a").
	quotedWords = regexp.MustCompile(`(^|[ =])("[^"]*"|'[^']*')( |\*|$)`)
	// twoPaths finds a comma, or a second path after a space, colon or semicolon.
	twoPaths = regexp.MustCompile(`,|[ :;](~|\.\.?)?/`)
)

// doubt says why a rule's shell pattern will hardly ever match, or returns "".
func doubt(rule jobctx.Rule) string {
	pattern := rule.Pattern
	if rule.Tool != "shell" || strings.Contains(pattern, "\n") {
		// several lines are a script that is passed as one word
		return ""
	}
	// After more than two words, as in "npm run test:*", the colon is as likely to be meant.
	// A restriction is worth the question.
	if match := colonStar.FindStringSubmatch(pattern); match != nil &&
		(rule.Action != jobctx.Allow || strings.Count(pattern, " ") < 2) {
		return fmt.Sprintf("the colon is matched as text; for any arguments, write shell(%s *)", match[1])
	}
	if quotedWords.MatchString(pattern) {
		return "a command is matched after the shell has removed its quotes, so leave them out"
	}
	odd := func(r rune) bool { return r != ' ' && unicode.IsSpace(r) }
	if rule.Action == jobctx.Allow && (strings.Contains(pattern, "  ") || strings.ContainsFunc(pattern, odd)) {
		return fmt.Sprintf("a command's words are joined by single plain spaces, so write shell(%s)",
			strings.Join(strings.Fields(pattern), " "))
	}
	return ""
}

// stepPatterns returns the patterns that the shell steps need, as learn and import print them.
// However odd, they do match.
func stepPatterns(steps []jobctx.Step) map[string]bool {
	patterns := map[string]bool{}
	for _, step := range steps {
		var with struct{ Command string }
		if step.Tool != "shell" || json.Unmarshal(step.With, &with) != nil {
			continue
		}
		rules, _ := builtin.ShellRules(with.Command, step.Env) // text that does not parse needs none
		for _, rule := range rules {
			patterns[rule.Pattern] = true
		}
	}
	return patterns
}

// pathWarnings looks for two paths in one entry.
func pathWarnings(key string, paths []string) (warnings []string) {
	for _, path := range paths {
		if twoPaths.MatchString(path) && twoPaths.MatchString(missingPart(path)) {
			warnings = append(warnings,
				fmt.Sprintf("%s: %q is read as one path; for several, write a list, as in [/usr, /opt]", key, path))
		}
	}
	return warnings
}

// missingPart returns the end of a path that does not exist. What does is one path, whatever its name.
func missingPart(path string) string {
	for dir := path; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); err == nil {
			return strings.TrimPrefix(path, dir)
		}
	}
	return path
}
