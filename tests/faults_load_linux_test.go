package tests

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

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

// lightRoutine has the same steps as requests to the suite, which start no process and so cost far less.
const lightRoutine = `
portable: true
inputs: {first: "0", middle: "0"}
approval: {tools: [http], network: [ADDRESS]}
steps:
  - {tool: http, with: {method: POST, url: "http://ADDRESS/${{ job.id }}/first/${{ inputs.first }}"}, may_fail: true}
  - {tool: http, with: {method: POST, url: "http://ADDRESS/${{ job.id }}/second/0"}, may_fail: true}
  - tool: http
    with: {method: POST, url: "http://ADDRESS/${{ job.id }}/middle/${{ inputs.middle }}"}
    retries: 20
    backoff: 10ms
  - {tool: http, with: {method: POST, url: "http://ADDRESS/${{ job.id }}/last/0"}, may_fail: true}
`

// plainRoutines are those whose jobs count as the round's.
var plainRoutines = []string{"work", "denied", "light"}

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
	s.apply("light", strings.ReplaceAll(lightRoutine, "ADDRESS", s.serveLightSteps()))
	s.apply("tick", tickRoutine)
}

// serveLightSteps writes the record for lightRoutine, and returns the address at which it does.
func (s *storm) serveLightSteps() string {
	record, err := os.OpenFile(s.path("ws/log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	must(s.t, err)
	s.t.Cleanup(func() { _ = record.Close() })
	routes := http.NewServeMux()
	routes.HandleFunc("POST /{job}/{step}/{nap}", func(_ http.ResponseWriter, req *http.Request) {
		_, unwritten := fmt.Fprintln(record, req.PathValue("job"), req.PathValue("step"))
		nap, unread := time.ParseDuration(req.PathValue("nap") + "s")
		if err := errors.Join(unwritten, unread); err != nil {
			s.t.Error(err)
		}
		select {
		case <-time.After(nap):
		case <-req.Context().Done():
		}
	})
	server := httptest.NewServer(routes)
	s.t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// jobsDueBy returns the share of the round's plain jobs that goes with its first faults.
func jobsDueBy(faults int) int { return *faultJobs * min(faults, *faultCount) / *faultCount }

// feed submits a part of the jobs that are due, so that the workers are never idle when a fault comes.
func (s *storm) feed(rng *rand.Rand) {
	due := jobsDueBy(int(s.faults.Load())+1) - s.ackedJobs()
	if due <= 0 {
		return
	}
	batch := map[string]int{}
	for range min(due, max(due/2, jobsDueBy(1)/4, 1)) {
		switch {
		case rng.IntN(100) >= *faultShell:
			batch["light"]++
		case rng.IntN(10) == 0:
			batch["denied"]++
		default:
			batch["work"]++
		}
	}
	for _, routine := range plainRoutines {
		s.submit(rng, routine, batch[routine])
	}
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
	n = s.ackedJobs()
	live, known := s.live()
	for _, routine := range plainRoutines {
		n -= live[routine]
	}
	return n, known
}
