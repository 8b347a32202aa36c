package pages

import (
	"cmp"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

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
	leastBar    = 5
)

// pageSize is how many routines or jobs a page lists.
const pageSize = 50

// A bar is one job in a strip. Its height stands for its duration.
type bar struct {
	jobctx.Job
	X, Y, Height int
}

type routineRow struct {
	resource.Routine
	// Next is in the routine's own zone.
	Next    time.Time
	Overdue bool
	Recent  []jobctx.Job
	Bars    []bar
	// Typical is the median duration of the recent jobs that ended.
	Typical time.Duration
}

func (s *Site) row(v *visit, r resource.Routine) (routineRow, error) {
	jobs, err := s.service.Jobs(v.ctx, v.Caller, resource.JobFilter{Routine: r.Name, Limit: stripJobs})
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
		row.Bars = append(row.Bars, bar{job, (stripJobs - 1 - i) * barPitch, stripHeight - height, height})
	}
	return row, err
}

// took is the time from a job's first start to its end, or to now.
func (s *Site) took(job jobctx.Job) time.Duration {
	if job.StartedAt.IsZero() {
		return 0
	}
	return max(0, cmp.Or(job.EndedAt, s.service.Now()).Sub(job.StartedAt))
}

type routineList struct {
	Rows []routineRow
	// More is the query of the next page.
	More string
}

const routineListing cursor.Listing = "routines"

func (s *Site) routines(v *visit) error {
	query, err := reply.Query(v.r)
	if err != nil {
		return err
	}
	after, err := routineListing.Key(query.Get("cursor"))
	if err != nil {
		return err
	}
	all, err := s.service.Routines(v.ctx, v.Caller, resource.RoutineFilter{})
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(r resource.Routine) bool { return r.Name <= after })
	var list routineList
	if len(all) > pageSize {
		all = all[:pageSize]
		list.More = "?cursor=" + routineListing.After(all[pageSize-1].Name)
	}
	for _, r := range all {
		row, err := s.row(v, r)
		if err != nil {
			return err
		}
		list.Rows = append(list.Rows, row)
	}
	return show(s, v, "routines", frame[routineList]{Title: "Routines", Tab: "/routines", Live: 5, Data: list})
}

type routinePage struct {
	routineRow
	Changes []resource.Change
	Saved   bool
}

func (s *Site) routine(v *visit) error {
	r, err := s.service.Routine(v.ctx, v.Caller, v.r.PathValue("name"))
	var page routinePage
	if err == nil {
		page.routineRow, err = s.row(v, r)
	}
	if err == nil {
		page.Changes, err = s.service.Changes(v.ctx, v.Caller, r.Name)
	}
	if err != nil {
		return err
	}
	// The record decides whether there is a save to confirm. The URL only asks for that.
	if v.r.URL.Query().Has("saved") && len(page.Changes) > 0 {
		last := page.Changes[0]
		page.Saved = last.Author == v.Caller.Author() &&
			(strings.HasPrefix(last.What, "set ") || strings.HasPrefix(last.What, "cleared "))
	}
	return show(s, v, "routine", frame[routinePage]{Title: r.Name, Tab: "/routines", Live: 5, Data: page})
}

func routinePath(name string) string { return "/routines/" + url.PathEscape(name) }

// trigger takes an empty input for the routine's default, which the page may only show masked.
func (s *Site) trigger(v *visit) error {
	inputs := jobctx.Vars{}
	for field := range v.form {
		if name, ok := strings.CutPrefix(field, "input."); ok && v.form.Get(field) != "" {
			inputs[name] = v.form.Get(field)
		}
	}
	once, err := routines.Pairs(strings.Fields(v.form.Get("once")))
	if err != nil {
		return err
	}
	job, err := s.service.Trigger(v.ctx, v.Caller, v.r.PathValue("name"), resource.Trigger{
		Inputs: inputs, Overrides: once, Key: v.tapKey(),
	})
	path := "/jobs/" + string(job.ID)
	if len(once) > 0 {
		path += "?once"
	}
	return s.goTo(v, path, err)
}

func (s *Site) pause(v *visit) error {
	name := v.r.PathValue("name")
	_, err := s.service.Pause(v.ctx, v.Caller, name)
	return s.goTo(v, routinePath(name), err)
}

func (s *Site) resume(v *visit) error {
	name := v.r.PathValue("name")
	_, err := s.service.Resume(v.ctx, v.Caller, name)
	return s.goTo(v, routinePath(name), err)
}

func (s *Site) overrides(v *visit) error {
	name, reset := v.r.PathValue("name"), v.form.Has("clear")
	if reset {
		v.form.Del("settings")
	}
	settings, err := routines.Pairs(strings.Fields(v.form.Get("settings")))
	if err == nil {
		_, err = s.service.SetOverrides(v.ctx, v.Caller, name, settings, reset)
	}
	return s.goTo(v, routinePath(name)+"?saved", err)
}
