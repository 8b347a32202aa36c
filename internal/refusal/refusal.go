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

func refuse(kind error, format string, args ...any) error {
	return &refusal{kind, fmt.Sprintf(format, args...)}
}

// NotFoundf reports a missing record.
func NotFoundf(format string, args ...any) error { return refuse(ErrNotFound, format, args...) }

// Conflictf refuses a change because of a record's state.
func Conflictf(format string, args ...any) error { return refuse(ErrConflict, format, args...) }

// Invalidf refuses what is the fault of the caller's request.
func Invalidf(format string, args ...any) error { return refuse(ErrInvalid, format, args...) }

// Forbiddenf refuses what the caller has no authority for.
func Forbiddenf(format string, args ...any) error { return refuse(ErrForbidden, format, args...) }

// Is reports whether an error is of one of the kinds, so that trying again would not help.
func Is(err error) bool {
	return errors.Is(err, ErrNotFound) || errors.Is(err, ErrConflict) || errors.Is(err, ErrInvalid) ||
		errors.Is(err, ErrForbidden)
}
