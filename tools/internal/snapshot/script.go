package snapshot

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"

	"github.com/remit-run/remit/internal/shellword"
)

const (
	// MaxDiff bounds each diff in an ask.
	MaxDiff = 256 << 10
	// maxOutput bounds all that a script prints.
	maxOutput = 16 << 20
)

// variables are set before a script runs. Each is a bash array, whose first item is also its plain value.
type variables map[string][]string

func flag(set bool) []string {
	if set {
		return []string{"yes"}
	}
	return nil
}

// sections runs a script in the sandbox, and returns its output by section. A section starts with a line of
// $mark and its name. The mark is random, so that no commit or file can pass for a section.
func (s Subject) sections(
	ctx context.Context, dir string, read []string, script string, given variables,
) (map[string]string, error) {
	mark := rand.Text()
	var text strings.Builder
	// A script prints a little more than is shown, so that a cut is noticed.
	fmt.Fprintf(&text, "mark=%s max_commits=%d max_bytes=%d\n", mark, maxCommits, 2*MaxDiff)
	for name, values := range given {
		fmt.Fprintf(&text, "%s=(", name)
		for _, value := range values {
			text.WriteString(" " + shellword.Quote(value))
		}
		text.WriteString(")\n")
	}
	var out boundedOutput
	exit, err := s.Run(ctx, dir, text.String()+script, read, &out)
	if err != nil {
		return nil, err
	}
	if out.full {
		return nil, fmt.Errorf("it printed over %d MiB", maxOutput>>20)
	}
	parts := strings.Split(string(out.text), "\n"+mark+" ")
	found := map[string]string{}
	for _, part := range parts[1:] {
		name, body, _ := strings.Cut(part, "\n")
		found[name] = strings.TrimSuffix(body, "\n")
	}
	if exit != 0 {
		return nil, fmt.Errorf("exit status %d: %s", exit, cmp.Or(found["errors"], parts[0]))
	}
	return found, nil
}

type boundedOutput struct {
	text []byte
	full bool
}

func (o *boundedOutput) Write(p []byte) (int, error) {
	o.full = o.full || len(o.text)+len(p) > maxOutput
	if !o.full {
		o.text = append(o.text, p...)
	}
	return len(p), nil
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == '\n' })
}

// webLogin finds what stands before the host of a web address, where git hosts also take a token as the user's name.
var webLogin = regexp.MustCompile(`(?i)\b(https?://)[\w.%+~=!*:-]+@`)

// masked hides secrets and credentials.
func (s Subject) masked(text string) string {
	return strings.ToValidUTF8(s.Masker.Param(webLogin.ReplaceAllString(text, "${1}***@")), "?")
}

// diff masks a diff, and then cuts it, so that no half of a secret is left.
func (s Subject) diff(text string) string {
	if text == "" {
		return ""
	}
	text = s.masked(text)
	if len(text) <= MaxDiff {
		return text + "\n"
	}
	return strings.ToValidUTF8(text[:MaxDiff], "") + fmt.Sprintf("\n[… cut after %d KiB …]\n", MaxDiff>>10)
}
