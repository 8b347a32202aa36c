package tests

import (
	"math/rand/v2"
	"strings"

	"github.com/remit-run/remit/jobctx"
)

// The steps write their own record, which is what the suite judges by. The
// second is what a worker that was frozen during the first would run again, were
// it not fenced. The middle one may be retried, and holds a lock so that it notices its own double.
const faultRoutine = `
workspace: ws
portable: true
inputs: {first: "0", middle: "0"}
approval: {tools: [shell], exec: host, rules: [{deny: shell(touch *)}]}
steps:
  - {shell: 'echo $REMIT_JOB first >> log; [ "$INPUT_FIRST" = 0 ] || sleep $INPUT_FIRST', may_fail: true}
  - {shell: 'echo $REMIT_JOB second >> log', may_fail: true}
  - shell: |
      exec 9>> locks/$REMIT_JOB; flock -n 9 || echo $REMIT_JOB double >> log
      echo $REMIT_JOB middle >> log; [ "$INPUT_MIDDLE" = 0 ] || sleep $INPUT_MIDDLE
    retries: 20
    backoff: 10ms
  - {shell: 'echo $REMIT_JOB last >> log', may_fail: true}
`

const tickRoutine = `
schedule: "@every 1s"
overlap: allow
workspace: ws
portable: true
approval: {tools: [shell], exec: host}
steps: [{shell: 'echo $REMIT_SCHEDULED_AT >> ticks'}]
`

func (s *storm) applyPlainRoutines() {
	s.write("ws/locks/.keep", "")
	s.apply("work", faultRoutine)
	s.apply("denied", strings.Replace(faultRoutine, "exec: host", "exec: sandbox", 1)+"  - shell: touch denied\n")
	s.apply("tick", tickRoutine)
}

// jobsDueBy returns the share of the round's plain jobs that goes with its first faults.
func jobsDueBy(faults int) int { return *faultJobs * min(faults, *faultCount) / *faultCount }

// feed submits a part of the jobs that are due, so that the workers are never idle when a fault comes.
func (s *storm) feed(rng *rand.Rand) {
	due := jobsDueBy(int(s.faults.Load())+1) - s.ackedJobs()
	if due <= 0 {
		return
	}
	batch, denied := min(due, max(due/2, jobsDueBy(1)/4, 1)), 0
	for range batch {
		if rng.IntN(10) == 0 {
			denied++
		}
	}
	s.submit(rng, "work", batch-denied)
	s.submit(rng, "denied", denied)
}

// submit queues jobs, and remembers those that were acknowledged.
func (s *storm) submit(rng *rand.Rand, routine string, n int) {
	if n == 0 {
		return
	}
	batch := make([]jobctx.Vars, n)
	for i := range batch {
		batch[i] = jobctx.Vars{"first": drawNap(rng), "middle": drawNap(rng)}
	}
	jobs, err := s.fleet.api().TriggerBatch(s.t.Context(), routine, batch)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.refused++
	}
	for _, job := range jobs {
		s.acked[job.ID] = true
	}
}

// drawNap returns how many seconds a step sleeps.
func drawNap(rng *rand.Rand) string {
	switch percentile := rng.IntN(100); {
	case percentile < 1: // these outlast a lease, so that a frozen worker's call would meet its retry
		return "9"
	case percentile < 8:
		return "1.5"
	case percentile < 12:
		return "0.3"
	}
	return "0"
}

func (s *storm) ackedJobs() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.acked)
}

func (s *storm) endedJobs() (n int, known bool) {
	acked := s.ackedJobs()
	live, known := s.live()
	return acked - live["work"] - live["denied"], known
}
