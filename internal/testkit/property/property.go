// Package property runs seeded property tests, and makes random values for them.
package property

import (
	"flag"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/remit-run/remit/jobctx"
)

// The defaults make every run try the same cases. -rapid.seed=0 tries fresh ones.
func init() {
	_ = flag.Set("rapid.seed", "1") // rapid has defined both
	_ = flag.Set("rapid.nofailfile", "true")
}

// Check tries a property on random cases, and reports the smallest that fails.
func Check(t *testing.T, holds func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, holds)
}

// OneOf draws one of some values.
func OneOf[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

// list draws a list that may be nil or empty, which a limit tells apart.
func list[T any](t *rapid.T, label string, values ...T) []T {
	if rapid.Bool().Draw(t, label+" is omitted") {
		return nil
	}
	return append([]T{}, rapid.SliceOfN(rapid.SampledFrom(values), 0, 2).Draw(t, label)...)
}

// Context draws a valid approval context, which may have expired by now.
func Context(t *rapid.T, now time.Time) *jobctx.Context {
	c := &jobctx.Context{
		Autonomy:   OneOf(t, "autonomy", jobctx.Autonomous, jobctx.Supervised, jobctx.Strict, jobctx.Confirm, ""),
		Tools:      list[jobctx.ToolName](t, "tools", "shell", "write_file", "*"),
		AskTimeout: jobctx.Duration(OneOf(t, "ask_timeout", 0, time.Millisecond, 36*time.Hour)),
		Expires:    OneOf(t, "expires", time.Time{}, now.Add(time.Hour), now),
		Scopes: jobctx.Scopes{
			Read:    list(t, "read", "/a", "/ü <b>", jobctx.Everything),
			Write:   list(t, "write", "/a", "/a/b", jobctx.Everything),
			Network: list(t, "network", "example.com:443", "*.example.com", jobctx.Packages),
			Secrets: list(t, "secrets", "TOKEN", jobctx.Everything),
			Exec:    OneOf(t, "exec", "", jobctx.ExecSandbox, jobctx.ExecHost),
		},
	}
	for range rapid.IntRange(0, 3).Draw(t, "rules") {
		c.Rules = append(c.Rules, jobctx.Rule{
			Action:  OneOf(t, "action", jobctx.Allow, jobctx.Ask, jobctx.Deny),
			Tool:    OneOf[jobctx.ToolName](t, "tool", "shell", "write_file", "*"),
			Pattern: OneOf(t, "pattern", "", "a", "a *", "*b", `"é" \ (x)`),
			Reason:  OneOf(t, "reason", "", `it says ,"routine": <here>`),
		})
	}
	return c
}
