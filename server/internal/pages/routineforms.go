package pages

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/reply"
)

// The names of an input's fields start with these.
const (
	valueField = "input."
	emptyField = "empty."
)

// A runForm triggers a routine.
type runForm struct {
	Routine string
	Viewer  viewer
	Inputs  map[string]inputField
	Once    string
	// Like is the job whose inputs it starts with. Masked names those of them that no page can show.
	Like   *jobctx.Job
	Masked []string
}

// An inputField that is left blank gives the routine's default, which the page may only show masked.
// Empty asks for no text instead.
type inputField struct {
	Default, Value string
	Empty          bool
}

func (s *Pages) runForm(v *visit, r resource.Routine) (runForm, error) {
	form := runForm{Routine: r.Name, Viewer: v.viewer, Inputs: map[string]inputField{}}
	for name, value := range r.Inputs {
		form.Inputs[name] = inputField{Default: value}
	}
	form.keep(v.form)
	id := jobctx.JobID(v.r.URL.Query().Get("like"))
	if id == "" {
		return form, nil
	}
	job, err := s.service.Job(v.ctx, v.Caller, id)
	form.Like = &job
	for _, name := range slices.Sorted(maps.Keys(job.Plan.Inputs)) {
		value := job.Plan.Inputs[name]
		switch usual, declared := r.Inputs[name]; {
		case strings.Contains(value, mask.Hidden):
			form.Masked = append(form.Masked, name)
			form.Inputs[name] = inputField{Default: usual}
		case declared && value != usual, len(r.Inputs) == 0:
			form.Inputs[name] = inputField{Default: usual, Value: value, Empty: value == ""}
		}
	}
	return form, err
}

// keep fills the form with what was typed into it.
func (f *runForm) keep(typed url.Values) {
	if f.Inputs == nil {
		f.Inputs = map[string]inputField{}
	}
	for name, value := range typedInputs(typed) {
		f.Inputs[name] = inputField{Default: f.Inputs[name].Default, Value: value, Empty: typed.Has(emptyField + name)}
	}
	f.Once = typed.Get("once")
}

func typedInputs(form url.Values) jobctx.Vars {
	inputs := jobctx.Vars{}
	for field := range form {
		name, ok := strings.CutPrefix(field, valueField)
		if ok && (form.Get(field) != "" || form.Has(emptyField+name)) {
			inputs[name] = form.Get(field)
		}
	}
	return inputs
}

func (s *Pages) trigger(v *visit) error {
	inputs := typedInputs(v.form)
	for name, value := range inputs {
		if value != "" && v.form.Has(emptyField+name) {
			return reply.Refuse(http.StatusUnprocessableEntity,
				"the input %.80q has a value, and is also marked as empty; clear one of the two", name)
		}
	}
	once, err := routines.Pairs(strings.Fields(v.form.Get("once")))
	if err != nil {
		return err
	}
	job, err := s.service.Trigger(v.ctx, v.Caller, v.r.PathValue("name"), resource.Trigger{
		Inputs: inputs, Overrides: once, Key: v.tapKey(), // the key holds even if another server takes the second tap
	})
	path := jobPath(job.ID)
	if len(once) > 0 {
		path += "?once"
	}
	return s.goTo(v, path, err)
}

func (s *Pages) pause(v *visit) error {
	name := v.r.PathValue("name")
	_, err := s.service.Pause(v.ctx, v.Caller, name)
	return s.goTo(v, routinePath(name), err)
}

func (s *Pages) resume(v *visit) error {
	name := v.r.PathValue("name")
	_, err := s.service.Resume(v.ctx, v.Caller, name)
	return s.goTo(v, routinePath(name), err)
}

func (s *Pages) overrides(v *visit) error {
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

func (s *Pages) repin(v *visit) error {
	name := v.r.PathValue("name")
	_, err := s.service.Repin(v.ctx, v.Caller, name, v.form.Get("from"))
	return s.goTo(v, routinePath(name)+"?saved", err)
}

func (s *Pages) forget(v *visit) error {
	name := v.r.PathValue("name")
	return s.goTo(v, routinePath(name)+"#remembered", s.service.Forget(v.ctx, v.Caller, name, v.form.Get("key")))
}

func (s *Pages) backfill(v *visit) error {
	name, days := v.r.PathValue("name"), resource.BackfillRequest{From: v.form.Get("from"), To: v.form.Get("to")}
	done, err := s.service.Backfill(v.ctx, v.Caller, name, days)
	if err == nil && len(done.Jobs) == 0 {
		return reply.Refuse(http.StatusConflict,
			"no job was made: every slot of those days (%s) has succeeded or is under way",
			plain.Count(done.LeftAlone, "slot"))
	}
	return s.goTo(v, routinePath(name)+"#backfill", err)
}
