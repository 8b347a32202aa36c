package jobctx

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzPatterns holds matching against regexp. A command with unknown parts stands for many: an allow
// that covers it must match each of them, and a deny that matches one of them must be seen to.
func FuzzPatterns(f *testing.F) {
	f.Add("git push *", "git ", "push", " origin")
	f.Add("rm -rf *", "rm", "-rf", "")
	f.Add("find . -name "+LiteralStar+".log", "find . -name ", "*", ".log")
	f.Add("*a*a", "a", "", "a")
	f.Fuzz(func(t *testing.T, pattern, before, unknown, after string) {
		text := before + unknown + after
		for _, part := range []string{pattern, before, unknown, after} {
			if !utf8.ValidString(part) || len(part) > 200 || strings.Contains(text, LiteralStar) {
				t.Skip()
			}
		}
		spelt := strings.NewReplacer(`\*`, ".*", LiteralStar, `\*`, `\\`, `\\`).Replace(regexp.QuoteMeta(pattern))
		if want := regexp.MustCompile("(?s)^" + spelt + "$").MatchString(text); glob(pattern, text) != want {
			t.Fatalf("%q against %q: want %v", pattern, text, want)
		}
		for vague, known := range map[string]string{
			before + AnyText + after:  text,
			before + AnyWords + after: before + " " + unknown + after,
		} {
			if covers(pattern, vague) && !covers(pattern, known) {
				t.Errorf("%q covers %q, but not %q", pattern, vague, known)
			}
			if covers(pattern, known) && !couldMatch(pattern, vague) {
				t.Errorf("%q matches %q, but could not match %q", pattern, known, vague)
			}
		}
	})
}
