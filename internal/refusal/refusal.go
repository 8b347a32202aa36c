// Package refusal has the kinds of error that are about a request and not about
// the system, so that the commands and the API can each answer them in their way.
package refusal

import (
	"errors"
	"fmt"
)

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

// NotFoundf is NotFound with a format.
func NotFoundf(format string, args ...any) error { return NotFound(fmt.Sprintf(format, args...)) }

// Conflict refuses a change because of a record's state.
func Conflict(text string) error { return &refusal{ErrConflict, text} }

// Conflictf is Conflict with a format.
func Conflictf(format string, args ...any) error { return Conflict(fmt.Sprintf(format, args...)) }

// Invalid refuses what is the fault of the caller's request.
func Invalid(text string) error { return &refusal{ErrInvalid, text} }

// Invalidf is Invalid with a format.
func Invalidf(format string, args ...any) error { return Invalid(fmt.Sprintf(format, args...)) }

// Forbidden refuses what the caller has no authority for.
func Forbidden(text string) error { return &refusal{ErrForbidden, text} }

// Forbiddenf is Forbidden with a format.
func Forbiddenf(format string, args ...any) error { return Forbidden(fmt.Sprintf(format, args...)) }

// Is reports whether an error is of one of the kinds, so that trying again would not help.
func Is(err error) bool {
	return errors.Is(err, ErrNotFound) || errors.Is(err, ErrConflict) || errors.Is(err, ErrInvalid) ||
		errors.Is(err, ErrForbidden)
}
