package storage

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

// ErrNewer is wrapped by the error for a job or a routine with keys or values that this version does not know.
// What it would skip may be a restriction, so it leaves the record to a newer version.
var ErrNewer = refusal.Conflictf("it needs a newer Remit")

// decodeKnown decodes JSON whole. If all that is wrong is a key that it does not know, the error wraps ErrNewer,
// and value holds the rest.
func decodeKnown[T any](data []byte, value *T) error {
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	unknown := strict.Decode(value)
	if unknown == nil {
		return nil
	}
	if err := json.Unmarshal(data, value); err != nil {
		return err
	}
	return fmt.Errorf("%w (%.200s)", ErrNewer, unknown.Error())
}

// knownValues reports a context with a value that this version does not know, such as a new autonomy.
func knownValues(work *jobctx.Work, contexts ...*jobctx.Context) error {
	if work.Bash != "" && work.Bash != jobctx.StrictBash {
		return fmt.Errorf("%w (bash: %.200s)", ErrNewer, work.Bash)
	}
	steps := work.AllSteps()
	for i := range steps {
		contexts = append(contexts, steps[i].Limit)
	}
	for _, c := range contexts {
		if err := c.Validate(); err != nil {
			return fmt.Errorf("%w (%.200s)", ErrNewer, err.Error())
		}
	}
	return nil
}

// understands returns an error that wraps ErrNewer if an envelope is for a newer version.
// One that is merely damaged is claimed, so that its job fails and says why.
func (s *Store) understands(envelope []byte) error {
	var job jobctx.Job
	if _, err := s.unpackShared(envelope, &job); errors.Is(err, ErrNewer) {
		return err
	}
	return nil
}

// leaveToNewer returns a line for the log, but only once a minute, because the envelope is sent again and again.
func (s *Store) leaveToNewer(id string, why error) []string {
	now := time.Now().Unix() / 60
	if s.newerLoggedAt.Swap(now) == now {
		return nil
	}
	return []string{fmt.Sprintf("job %s is left to another worker: %v", id, why)}
}
