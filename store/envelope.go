package store

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/jobctx"
)

// An envelope is a job as it travels through Redis. The row keeps the same bytes and their digest.
type envelope struct {
	ID jobctx.JobID `json:"id"`
	contents
}

type contents struct {
	Routine string `json:"routine"`
	// Approval is read apart from the rest, so that a job with an unreadable context still runs, with none.
	Approval json.RawMessage `json:"approval,omitzero"`
	Plan     jobctx.Plan     `json:"plan"`
	// Sealed holds the plan's true work, if Plan had to be masked.
	Sealed []byte `json:"sealed,omitzero"`
}

// Labels keep sealed data of one kind from being opened as another.
const (
	workLabel    = "work"
	journalLabel = "journal"
	secretLabel  = "secret "
)

// protect returns work with credentials masked and, if that changed it, the original sealed.
func (s *Store) protect(masker *mask.Masker, work jobctx.Work) (shown jobctx.Work, sealed []byte, err error) {
	plain, err := json.Marshal(work)
	if err != nil {
		return shown, nil, err
	}
	masked, _ := masker.JSON(plain)
	if bytes.Equal(masked, plain) {
		return work, nil, nil
	}
	var hidden jobctx.Work
	if err := json.Unmarshal(masked, &hidden); err != nil {
		// A secret's value is also a duration or the like. Then nothing of the work is shown.
		hidden = jobctx.Work{}
	}
	return hidden, s.vault.Seal(workLabel, plain), nil
}

// reveal replaces masked work by what protect sealed.
func (s *Store) reveal(work *jobctx.Work, sealed []byte) error {
	if len(sealed) == 0 {
		return nil
	}
	plain, err := s.vault.Open(workLabel, sealed)
	if err != nil {
		return fmt.Errorf("read the masked steps: %w", err)
	}
	*work = jobctx.Work{}
	return json.Unmarshal(plain, work)
}

// pack returns the envelope of a new job.
func (s *Store) pack(masker *mask.Masker, id jobctx.JobID, job *jobctx.Job) (_ []byte, err error) {
	e := envelope{id, contents{Routine: job.Routine, Plan: job.Plan}}
	if e.Plan.Work, e.Sealed, err = s.protect(masker, job.Plan.Work); err != nil {
		return nil, err
	}
	if job.Approval != nil {
		if e.Approval, err = json.Marshal(job.Approval); err != nil {
			return nil, err
		}
	}
	job.Plan = e.Plan
	return json.Marshal(e)
}

// unpack fills in a job's plan and context, and returns what is sealed.
func unpack(data []byte, job *jobctx.Job) (sealed []byte, err error) {
	var e envelope
	if err := json.Unmarshal(data, &e); err != nil {
		return nil, fmt.Errorf("read the stored steps: %w", err)
	}
	job.Routine, job.Plan = e.Routine, e.Plan
	job.Approval, _ = jobctx.ParseContext(e.Approval) // unreadable means none
	return e.Sealed, nil
}

// envelopeID reads the id that every envelope starts with, without trusting the rest.
func envelopeID(data []byte) (string, bool) {
	rest, ok := bytes.CutPrefix(data, []byte(`{"id":"`))
	if !ok || len(rest) < idLength || len(bytes.Trim(rest[:idLength], idAlphabet)) > 0 {
		return "", false
	}
	return string(rest[:idLength]), true
}
