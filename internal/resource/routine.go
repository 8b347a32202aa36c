// Package resource has the plain values that describe an installation, besides those of jobctx.
// Storage reads and writes them, and package client gives public names to those that the API carries.
package resource

import (
	"encoding/json"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// A Pause says why a routine's schedule is stopped. The zero value means that it is not.
type Pause string

// The reasons for a pause.
const (
	Paused        Pause = "paused"
	PausedFailing Pause = "failing" // by pause_after
	Revoked       Pause = "revoked"
	Removed       Pause = "removed" // its file has left the routines folder
)

// A Routine is a stored routine with its state.
type Routine struct {
	jobctx.Routine
	// Version changes with everything that a new job depends on.
	Version   int64            `json:"version"`
	Overrides jobctx.Overrides `json:"overrides"`
	// Folder is the routines folder that it is kept in step with, if any.
	Folder string `json:"folder,omitzero"`
	// Problem says why its file could not be loaded. The stored version is then the last good one.
	Problem string `json:"problem,omitzero"`
	Paused  Pause  `json:"paused,omitzero"`
	// AlsoPaused is a second reason, which counts again when the first has gone: the pause of a
	// routine whose file was then removed, or the removal of one that is revoked.
	AlsoPaused Pause `json:"also_paused,omitzero"`
	// NextSlot is its next scheduled time, and NextAt that with its jitter.
	NextSlot time.Time `json:"next,omitzero"`
	NextAt   time.Time `json:"-"`
	// Failures counts the jobs that failed since the last success.
	Failures  int          `json:"failures"`
	LastJob   jobctx.JobID `json:"last_job,omitzero"`
	LastState jobctx.State `json:"last_state,omitzero"`
	LastAt    time.Time    `json:"last_at,omitzero"`
	// LastSuccess is when a job of it last succeeded.
	LastSuccess time.Time `json:"last_success,omitzero"`
	// Newest is its newest job, while none has run to an end. Only a RoutineFilter with Newest fills it in.
	Newest *jobctx.Job `json:"newest,omitzero"`
}

// A RoutineFilter picks routines. The zero value picks all.
type RoutineFilter struct {
	Name   string
	Newest bool
}

// A Change is one entry in the record of who did what to a routine.
type Change struct {
	Routine string    `json:"routine"`
	At      time.Time `json:"at"`
	Author  string    `json:"author"`
	What    string    `json:"what"`
}

// A Grant answers one exact call's asks in every job of a routine, until it expires.
type Grant struct {
	ID        string          `json:"id"`
	Routine   string          `json:"routine"`
	Tool      jobctx.ToolName `json:"tool"`
	Params    json.RawMessage `json:"params"`
	Summary   string          `json:"summary,omitzero"`
	Inputs    jobctx.Vars     `json:"inputs,omitzero"`
	Env       jobctx.Vars     `json:"env,omitzero"`
	By        string          `json:"by"`
	CreatedAt time.Time       `json:"created_at"`
	ExpiresAt time.Time       `json:"expires_at"`
}

// A FileProblem says why a file of a routines folder is not applied. Its path may also be that of the whole folder.
type FileProblem struct {
	Path    string `json:"path"`
	Problem string `json:"problem"`
}
