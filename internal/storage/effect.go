package storage

import (
	"errors"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/jobctx"
)

// An effect is what one event changes outside its job.
type effect struct {
	execution.Effect
	seq int64
	// usage is charged to the job's ancestors.
	usage     jobctx.Usage
	ancestors []string
}

// cause carries out the effects of a write whose events are about to be inserted.
// If the write is a repeat, those of the events that are stored already have happened.
func (t tx) cause(w *journalWrite) error {
	var stored int64
	if w.again {
		seqs, err := t.lastSeqs([]string{w.job.ID})
		if err != nil {
			return err
		}
		stored = seqs[w.job.ID]
	}
	job := jobctx.JobID(w.job.ID)
	for _, e := range w.effects {
		if e.seq <= stored {
			continue
		}
		err := t.remember(w.job.Routine, job, e.Effect)
		if e.usage != (jobctx.Usage{}) {
			err = errors.Join(err, t.spend(e.ancestors, e.usage))
		}
		if e.Message != "" {
			message := Notice{Kind: jobctx.NoticeMessage, Routine: w.job.Routine, Job: job, Detail: e.Message}
			err = errors.Join(err, t.notify(message))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
