package service

import (
	"strings"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
)

// confine refuses a routine that is not a limited caller's own, or that starts or follows one which is not.
// It marks the routine, so that a name which a template makes is held to the same.
func confine(by Caller, r *jobctx.Routine) error {
	if !by.Sees(r.Name) {
		return outOfReach(by, "the name", r.Name)
	}
	for _, link := range routines.Links(r) {
		if !by.Sees(link.Named()) {
			return outOfReach(by, link.Place+": the routine", link.Named())
		}
	}
	if by.limited() {
		r.Reach = by.Routines
	}
	return nil
}

func confineAll(by Caller, list []jobctx.Routine) error {
	for i := range list {
		if err := confine(by, &list[i]); err != nil {
			return err
		}
	}
	return nil
}

func outOfReach(by Caller, what, name string) error {
	return refusal.Forbiddenf("%q is limited to the routines %s, and %s %q is not among them",
		by.Name, strings.Join(by.Routines, ", "), what, name)
}
