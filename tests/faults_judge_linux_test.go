package tests

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/storage"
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
	st, err := storage.Open(s.t.Context(), storage.Options{Data: s.dataDir(), URL: s.db})
	must(s.t, err)
	defer func() { must(s.t, st.Close()) }()
	outcomes, resumed, cut := map[string]int{}, 0, 0
	for _, acked := range s.acked {
		job, err := st.Job(s.t.Context(), acked.ID)
		if err != nil {
			s.t.Errorf("an acknowledged job is lost: %v", err)
			continue
		}
		events, err := st.Journal(s.t.Context(), job.ID)
		must(s.t, err)
		outcomes[strings.TrimSpace(fmt.Sprint(job.State, " ", job.Reason))]++
		if slices.ContainsFunc(events, func(e jobctx.Event) bool { return e.Type == jobctx.JobRequeued }) {
			resumed++
		} else if slices.ContainsFunc(events, func(e jobctx.Event) bool { return e.Type == jobctx.CallEnd && !e.OK && e.Call != "3" }) {
			cut++
		}
		if fault := violation(job, events, stories[job.ID]); fault != "" {
			s.t.Errorf("job %s: %s: it is %s (%s), and its steps wrote: %s", job.ID, fault, job.State, job.Reason, stories[job.ID])
		}
	}
	s.wantFile("ws/denied", "")
	if loops := outcomes["failed crash_loop"]; loops*100 > len(s.acked) {
		s.t.Errorf("%d jobs were given up as crash loops", loops)
	}
	if cut*100 > len(s.acked) { // it takes a worker that froze just before the call's start
		s.t.Errorf("%d jobs lost a call without retries, though they kept their lease", cut)
	}
	if *faultCount >= 50 && resumed == 0 { // a short round may miss by chance
		s.t.Error("no fault hit a running job")
	}
	s.t.Logf("%d jobs under %d faults: %v; %d were resumed, and %d submissions were refused", len(s.acked), *faultCount, outcomes, resumed, s.refused)
}

// judgeSchedule holds that each slot has one record, and ran at most once.
func (s *storm) judgeSchedule() {
	ticks, jobs := s.read("ws/ticks"), s.jobs("--routine", "tick", "--limit", "100000")
	if ticks == "" {
		s.t.Fatal("no slot ran")
	}
	slices.SortFunc(jobs, func(a, b jobctx.Job) int { return a.ScheduledAt.Compare(*b.ScheduledAt) })
	next := *jobs[0].ScheduledAt
	for _, job := range jobs {
		ran := strings.Count(ticks, job.ScheduledAt.Format(time.RFC3339))
		if !job.ScheduledAt.Equal(next) || ran > 1 || ran == 0 && job.State == jobctx.Succeeded {
			s.t.Errorf("where the slot of %s belongs is that of %s, which is %s and ran %d times", next, job.ScheduledAt, job.State, ran)
		}
		next = job.ScheduledAt.Add(time.Duration(max(job.Missed, 1)) * time.Second)
	}
	s.t.Logf("%d slots have %d records, and %d ran", next.Sub(*jobs[0].ScheduledAt)/time.Second, len(jobs), strings.Count(ticks, "\n"))
}

func violation(job jobctx.Job, events []jobctx.Event, story string) string {
	if !faultStory.MatchString(story) {
		return "a call ran again, out of order or twice at once"
	}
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
		switch ran := strings.Count(story, step); {
		case job.Reason == jobctx.ReasonCrashLoop:
		case succeeded > 1 || ran > succeeded+failed:
			return step + " ran more often than it failed"
		case ran < succeeded || succeeded+failed == 0:
			return step + " was passed over"
		}
	}
	want := map[string]jobctx.Reason{"work": "", "denied": jobctx.ReasonDenied}[job.Routine]
	if !job.State.Ended() || job.Reason != want && job.Reason != jobctx.ReasonCrashLoop {
		return "it did not end as it should"
	}
	return ""
}
