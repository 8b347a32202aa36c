package service

import (
	"fmt"
	"strings"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

// confine refuses a routine that is not a limited caller's own.
func confine(by Caller, r *jobctx.Routine) error {
	if !by.Sees(r.Name) {
		return outOfReach(by, "the name", r.Name)
	}
	return nil
}

func outOfReach(by Caller, what, name string) error {
	return refusal.Forbidden(fmt.Sprintf("%q is limited to the routines %s, and %s %q is not among them",
		by.Name, strings.Join(by.Routines, ", "), what, name))
}
