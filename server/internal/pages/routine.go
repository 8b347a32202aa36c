package pages

import (
	"errors"
	"strings"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/service"
)

type routinePage struct {
	routineRow
	Permits    permits
	Placement  resource.Placement
	Chain      service.Chain
	Remembered []resource.Remembered
	Backfill   backfill
	Changes    []resource.Change
	Run        runForm
	// Done is what the visitor has just changed.
	Done string
}

func (s *Pages) routine(v *visit) error {
	name := v.r.PathValue("name")
	r, err := s.service.Routine(v.ctx, v.Caller, name)
	if errors.Is(err, refusal.ErrNotFound) && v.refusal != nil {
		form := runForm{Routine: name, Viewer: v.viewer}
		form.keep(v.form)
		return show(s, v, "lost-routine", frame[runForm]{Title: name, Tab: "/routines", Data: form})
	}
	if err != nil {
		return err
	}
	rows, err := s.rows(v, r)
	if err != nil {
		return err
	}
	page := routinePage{routineRow: rows[0], Permits: permitsOf(r, s.service.Now())}
	if err := s.addRecords(v, &page); err != nil {
		return err
	}
	if page.Run, err = s.runForm(v, r); err != nil {
		return err
	}
	// The record decides whether there is a change to confirm. The URL only asks for that.
	if v.r.URL.Query().Has("saved") && len(page.Changes) > 0 && page.Changes[0].Author == v.Caller.Author() {
		page.Done = confirmation(page.Changes[0].What)
	}
	return show(s, v, "routine", frame[routinePage]{Title: r.Name, Tab: "/routines", Live: 5, Data: page})
}

func confirmation(change string) string {
	switch verb, _, _ := strings.Cut(change, " "); verb {
	case "set", "cleared":
		return "Saved. The overrides apply to jobs made from now on."
	case "freed":
		return "You " + change + "."
	}
	return ""
}

func (s *Pages) addRecords(v *visit, page *routinePage) (err error) {
	if page.Placement, err = s.service.Placement(v.ctx, v.Caller, page.Routine); err != nil {
		return err
	}
	if page.Chain, err = s.service.Chain(v.ctx, v.Caller, page.Name); err != nil {
		return err
	}
	if page.Remembered, err = s.service.State(v.ctx, v.Caller, page.Name); err != nil {
		return err
	}
	if page.Backfill.BackfillProgress, err = s.service.BackfillProgress(v.ctx, v.Caller, page.Name); err != nil {
		return err
	}
	page.Changes, err = s.service.Changes(v.ctx, v.Caller, page.Name)
	return err
}

type backfill struct{ resource.BackfillProgress }

// Total counts its jobs.
func (b backfill) Total() int { return b.count(func(jobctx.State) bool { return true }) }

// Ended counts those that are over.
func (b backfill) Ended() int { return b.count(jobctx.State.Ended) }

func (b backfill) count(counts func(jobctx.State) bool) (n int) {
	for state, jobs := range b.Jobs {
		if counts(state) {
			n += jobs
		}
	}
	return n
}
