package main

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// commands races jobs that run /bin/true, with the default settings, against xargs with as many at once.
func (b *bench) commands() {
	count := *jobs / 10
	r := b.race(count,
		xargs(count),
		b.shellJobs("Remit, in the sandbox", jobctx.ExecSandbox, count),
		b.shellJobs("Remit, with exec: host", jobctx.ExecHost, count))
	ratio("in the sandbox, to xargs", r[1], r[0])
	ratio("with exec: host, to xargs", r[2], r[0])
}

func xargs(count int) side {
	return side{"xargs -P16 bash -c", func() time.Duration {
		cmd := exec.Command("xargs", "-n1", "-P"+strconv.Itoa(defaultSlots), "bash", "-c")
		cmd.Stdin = strings.NewReader(strings.Repeat("/bin/true\n", count))
		began := time.Now()
		must(cmd.Run())
		return time.Since(began)
	}}
}

func (b *bench) shellJobs(name string, where jobctx.Exec, count int) side {
	return side{name, func() time.Duration {
		s := b.site("", "")
		s.write("policy.yaml", "approval: {tools: [shell], read: ['*'], write: ['*'], exec: host}")
		const routine = "approval: {rules: [{allow: shell(/bin/true)}], exec: %s}\nsteps: [{shell: /bin/true}]"
		s.apply(fmt.Sprintf(routine, where))
		defer s.serve("--slots", strconv.Itoa(defaultSlots), "--policy", "policy.yaml").kill()
		return s.batch(count)
	}}
}
