package tests

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit-run/remit/jobctx"
)

var faultStory = regexp.MustCompile(`^(first )?(second )?(middle )*(last )?$`)

// judge holds the steps' own record against the promises.
func (s *storm) judge() {
	stories := map[jobctx.JobID]string{}
	for line := range strings.Lines(s.read("ws/log")) {
		id, what, _ := strings.Cut(strings.TrimSpace(line), " ")
		stories[jobctx.JobID(id)] += what + " "
	}
	missing := maps.Clone(s.acked)
	outcomes := map[string]int{}
	var stored, resumed, cut, loops int
	for _, routine := range plainRoutines {
		s.eachJob(routine, func(job jobctx.Job, events []jobctx.Event) {
			stored++
			outcomes[routine+" "+outcomeOf(job)]++
			if job.Reason == jobctx.ReasonCrashLoop {
				loops++
			}
			if slices.ContainsFunc(events, isLeaseLoss) {
				resumed++
			} else if slices.ContainsFunc(events, isLostForGood) {
				cut++
			}
			if fault := violation(job, events, stories[job.ID]); fault != "" {
				s.violatedBy(job, events, fault, stories[job.ID])
			}
			delete(missing, job.ID)
			delete(stories, job.ID)
		})
	}
	for id := range missing {
		s.violated("the acknowledged job %s is lost", id)
	}
	for id, story := range stories {
		s.violated("job %s is not stored, but its steps wrote: %s", id, story)
	}
	if s.exists("ws/denied") {
		s.violated("a denied call ran")
	}
	s.t.Logf("%s: %d jobs under %d faults: %v", s.setting, stored, *faultCount, outcomes)
	s.t.Logf("%s: %d were resumed, %d lost a call but not their lease, and %d submissions were refused",
		s.setting, resumed, cut, s.refused)
	if *faultCount < 50 { // the rest are rates, which a short round may miss by chance
		return
	}
	if loops*100 > stored {
		s.violated("%d jobs were given up as crash loops", loops)
	}
	if cut*100 > stored { // it takes a worker that froze just before the call's start
		s.violated("%d jobs lost a call without retries, though they kept their lease", cut)
	}
	if resumed == 0 {
		s.t.Error("no fault hit a running job")
	}
}

func outcomeOf(job jobctx.Job) string {
	return strings.TrimSpace(fmt.Sprint(job.State, " ", job.Reason))
}

func isLeaseLoss(e jobctx.Event) bool {
	return e.Type == jobctx.JobRequeued && e.Reason == string(jobctx.ReasonLeaseLost)
}

func isFailedCall(e jobctx.Event) bool { return e.Type == jobctx.CallEnd && !e.OK }

// isLostForGood reports the failure of one of a plain job's calls that have no retries.
func isLostForGood(e jobctx.Event) bool {
	const retried = "3"
	return isFailedCall(e) && e.Call != retried
}

// judgeSchedule holds that each slot has one record, and ran at most once.
func (s *storm) judgeSchedule() {
	ticks, jobs := s.read("ws/ticks"), s.jobs("--routine", "tick", "--limit", "100000")
	slices.SortFunc(jobs, func(a, b jobctx.Job) int { return a.ScheduledAt.Compare(*b.ScheduledAt) })
	next := *jobs[0].ScheduledAt
	for _, job := range jobs {
		ran := strings.Count(ticks, job.ScheduledAt.Format(time.RFC3339))
		if !job.ScheduledAt.Equal(next) || ran > 1 || ran == 0 && job.State == jobctx.Succeeded {
			s.violated("where the slot of %s belongs is that of %s, which is %s and ran %d times",
				next, job.ScheduledAt, job.State, ran)
		}
		next = job.ScheduledAt.Add(time.Duration(max(job.Missed, 1)) * time.Second)
	}
	s.t.Logf("%s: %d slots have %d records, and %d ran",
		s.setting, next.Sub(*jobs[0].ScheduledAt)/time.Second, len(jobs), strings.Count(ticks, "\n"))
}

func violation(job jobctx.Job, events []jobctx.Event, story string) string {
	ordered := story
	for i, step := range []string{"first", "second", "middle", "last"} {
		var failed, succeeded int
		for _, e := range events {
			if e.Type == jobctx.CallEnd && e.Call == jobctx.Position(strconv.Itoa(i+1)) {
				if e.OK {
					succeeded++
				} else {
					failed++
				}
			}
		}
		// A frozen worker's request may arrive at any time.
		if job.Routine == "light" && (failed > 0 || succeeded == 0) {
			ordered = strings.ReplaceAll(ordered, step+" ", "")
		}
		switch ran := strings.Count(story, step); {
		case job.Reason == jobctx.ReasonCrashLoop:
		case succeeded > 1 || ran > succeeded+failed:
			return step + " ran more often than it failed"
		case ran < succeeded || succeeded+failed == 0:
			return step + " was passed over"
		}
	}
	if !faultStory.MatchString(ordered) {
		return "a call ran again, out of order or twice at once"
	}
	want := map[string]jobctx.Reason{"denied": jobctx.ReasonDenied}[job.Routine]
	if !job.State.Ended() || job.Reason != want && job.Reason != jobctx.ReasonCrashLoop {
		return "it did not end as it should"
	}
	return ""
}
