package pages

import (
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/cursor"
	"github.com/remit-run/remit/server/internal/reply"
)

// The strip of recent results, in the units of its drawing.
const (
	stripJobs   = 20
	stripHeight = 28
	barPitch    = 10
	barWidth    = 7
	leastBar    = 5
)

// A barSet draws those of a strip's jobs that have one state. The height of a bar stands for its job's duration.
type barSet struct {
	State jobctx.State
	Jobs  int
	Path  string
}

type routineRow struct {
	resource.Routine
	// Next is in the routine's own zone.
	Next    time.Time
	Overdue bool
	Recent  []jobctx.Job
	Bars    []barSet
	// Typical is the median duration of the recent jobs that ended.
	Typical time.Duration
}

// rows adds their recent jobs to some routines.
func (s *Pages) rows(v *visit, list ...resource.Routine) (rows []routineRow, _ error) {
	var names []string
	for _, r := range list {
		names = append(names, r.Name)
	}
	recent, err := s.service.RecentJobs(v.ctx, v.Caller, names, stripJobs)
	for _, r := range list {
		rows = append(rows, s.row(r, recent[r.Name]))
	}
	return rows, err
}

func (s *Pages) row(r resource.Routine, jobs []jobctx.Job) routineRow {
	row := routineRow{Routine: r, Next: r.NextSlot, Overdue: routines.Overdue(r, s.service.Now()), Recent: jobs}
	if zone, err := time.LoadLocation(r.Timezone); err == nil {
		row.Next = r.NextSlot.In(zone)
	}
	spans, longest := []time.Duration{}, time.Millisecond
	for _, job := range jobs {
		if span := s.took(job); job.State.Ended() && !job.StartedAt.IsZero() {
			spans, longest = append(spans, span), max(longest, span)
		}
	}
	slices.Sort(spans)
	if len(spans) > 0 {
		row.Typical = spans[len(spans)/2]
	}
	for i, job := range slices.Backward(jobs) {
		height := leastBar + int(math.Round((stripHeight-leastBar)*min(1, float64(s.took(job))/float64(longest))))
		set := distinct.Entry(&row.Bars, barSet{State: job.State}, func(b barSet) bool { return b.State == job.State })
		set.Jobs++
		set.Path += fmt.Sprintf("M%d %dv-%dh%dV%[2]dz", (stripJobs-1-i)*barPitch, stripHeight, height, barWidth)
	}
	return row
}

type routineList struct {
	Rows  []routineRow
	Files []resource.FileProblem
	// Text is what was searched for, and More the query of the next page.
	Text, More string
}

const routineListing cursor.Listing = "routines"

func (s *Pages) routines(v *visit) error {
	query, err := reply.Query(v.r)
	if err != nil {
		return err
	}
	list := routineList{Text: strings.TrimSpace(query.Get("q"))}
	filter := resource.RoutineSearch{Text: list.Text, Limit: pageSize + 1}
	if filter.After, err = routineListing.Key(query.Get("cursor")); err != nil {
		return err
	}
	found, err := s.service.SearchRoutines(v.ctx, v.Caller, filter)
	if err != nil {
		return err
	}
	if len(found) > pageSize {
		query.Set("cursor", routineListing.After(found[pageSize-1].Name))
		found, list.More = found[:pageSize], "?"+query.Encode()
	}
	if list.Rows, err = s.rows(v, found...); err != nil {
		return err
	}
	if list.Files, err = s.service.FileProblems(v.ctx, v.Caller); err != nil {
		return err
	}
	return show(s, v, "routines", frame[routineList]{Title: "Routines", Tab: "/routines", Live: 5, Data: list})
}

func routinePath(name string) string { return "/routines/" + url.PathEscape(name) }
