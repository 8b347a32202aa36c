// Package refusal has the kinds of error that are about a request and not about
// the system, so that the commands and the API can each answer them in their way.
package refusal

import "errors"

// The kinds. Packages store and scheduler export them.
var (
	ErrNotFound  = errors.New("not found")
	ErrConflict  = errors.New("conflict")
	ErrInvalid   = errors.New("invalid request")
	ErrForbidden = errors.New("forbidden")
)

// A refusal is one of the kinds with a message of its own.
type refusal struct {
	kind error
	text string
}

func (r *refusal) Error() string { return r.text }
func (r *refusal) Unwrap() error { return r.kind }

// NotFound reports a missing record.
func NotFound(text string) error { return &refusal{ErrNotFound, text} }

// Conflict refuses a change because of a record's state.
func Conflict(text string) error { return &refusal{ErrConflict, text} }

// Invalid refuses what is the fault of the caller's request.
func Invalid(text string) error { return &refusal{ErrInvalid, text} }

// Forbidden refuses what the caller has no authority for.
func Forbidden(text string) error { return &refusal{ErrForbidden, text} }

// Is reports whether an error is of one of the kinds, so that trying again would not help.
func Is(err error) bool {
	return errors.Is(err, ErrNotFound) || errors.Is(err, ErrConflict) || errors.Is(err, ErrInvalid) ||
		errors.Is(err, ErrForbidden)
}
