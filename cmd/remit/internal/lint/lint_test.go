package lint

import (
	"strconv"
	"strings"
	"testing"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/jobctx"
)

func TestRoutine(t *testing.T) {
	for text, want := range map[string]string{
		"approval: {rules: [{deny: shell(git push *)}, {allow: shell(git *)}]}": `rules[1]: "deny: shell(git push *)" never decides`,
		"approval: {rules: [{allow: shell(git)}, {deny: shell(git *)}]}":        "never decides",
		"approval: {rules: [{allow: shell(git *)}, {deny: shell(git push *)}]}": "",
		"approval: {expires: 2020-01-01}":                                       "expired",
		"at: 2020-01-01 00:00":                                                  "in the past",
		"schedule: '*/90 * * * *'":                                              "@every",
	} {
		r, err := config.ParseRoutine([]byte(text+"\nsteps: [{shell: ls}]"), "r.yaml", nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(Routine(r), "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestPolicy(t *testing.T) {
	if got := Policy(config.Policy{}); len(got) != 1 || !strings.Contains(got[0], "no approval block") {
		t.Errorf("a policy that allows nothing gives %q", got)
	}
	c := &jobctx.Context{}
	for i := range 10000 {
		c.Rules = append(c.Rules, jobctx.Rule{Action: jobctx.Allow, Tool: "shell", Pattern: "task" + strconv.Itoa(i) + " *"})
	}
	if got := Policy(config.Policy{Approval: c}); got != nil {
		t.Errorf("rules that all decide give %.200q", got)
	}
}
