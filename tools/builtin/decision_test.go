package builtin

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// BenchmarkDecision reads a typical line and judges it by 100 rules, beside the start of bash.
func BenchmarkDecision(b *testing.B) {
	c := &jobctx.Context{Rules: []jobctx.Rule{{Action: jobctx.Allow, Tool: "shell", Pattern: "go test *"}, {Action: jobctx.Allow, Tool: "shell", Pattern: "tail *"}}}
	for i := len(c.Rules); i < 100; i++ { // the rules that match come first, so all are looked at
		c.Rules = append(c.Rules, jobctx.Rule{
			Action: []jobctx.Action{jobctx.Allow, jobctx.Ask, jobctx.Deny}[i%3], Tool: "shell",
			Pattern: fmt.Sprintf("%s task%d *", []string{"git", "go", "npm", "make", "docker"}[i%5], i),
		})
	}
	layers := []jobctx.Layer{
		jobctx.NewLayer(jobctx.WorkerLayer, tools.OpenContext(Tools()), "/ws", time.Now()), jobctx.NewLayer(jobctx.JobLayer, c, "/ws", time.Now()),
	}
	const starts = 300
	began := time.Now()
	for range starts {
		if err := exec.Command("bash", "-c", "true").Run(); err != nil {
			b.Fatal(err)
		}
	}
	bash := time.Since(began) / starts
	for b.Loop() {
		intent, err := prepareShell(tools.Site{Workspace: "/ws"}, shellParams{Command: "cd api && go test -race ./... 2>&1 | tail -n 40"})
		if v := jobctx.Decide(layers, jobctx.Call{Tool: "shell", Subjects: intent.Subjects}); err != nil || v.Action != jobctx.Allow {
			b.Fatal(v, err)
		}
	}
	b.ReportMetric(bash.Seconds()*float64(b.N)/b.Elapsed().Seconds(), "decisions/bash")
}
