package storage

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/jobctx"
)

// An envelope is a job as it travels through Redis. The row keeps the same bytes and their digest.
// What differs between the jobs of one routine comes first, so that the rest need be read only once.
type envelope struct {
	envelopeHead
	contents
}

type envelopeHead struct {
	ID     jobctx.JobID `json:"id"`
	Inputs jobctx.Vars  `json:"inputs,omitzero"`
}

type contents struct {
	Routine  string      `json:"routine"`
	Approval lenient     `json:"approval,omitzero"`
	Plan     jobctx.Plan `json:"plan"`
	// Sealed holds the plan's true work, if Plan and Inputs had to be masked.
	Sealed []byte `json:"sealed,omitzero"`

	text []byte // as it stands in an envelope
}

// A lenient context is none if it is damaged, so that its job still runs what needs no approval.
type lenient struct {
	*jobctx.Context
	newer error // set if it is whole, but has a key that this version does not know
}

func (l *lenient) UnmarshalJSON(data []byte) error {
	err := decodeKnown(data, &l.Context)
	if err != nil {
		l.Context = nil
	}
	if errors.Is(err, ErrNewer) {
		l.newer = err
	}
	return nil
}

// decode reads a whole envelope.
func (e *envelope) decode(data []byte) error {
	err := decodeKnown(data, e)
	err = cmp.Or(err, e.Approval.newer, knownValues(&e.Plan.Work, e.contexts()...))
	return wrap("read the stored steps", err)
}

func (e *envelope) contexts() []*jobctx.Context {
	all := []*jobctx.Context{e.Approval.Context, e.Plan.Limit, e.Plan.Policy}
	for i := range e.Plan.Ancestors {
		all = append(all, e.Plan.Ancestors[i].Contexts()...)
	}
	return all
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
		return wrap("read the masked steps", err)
	}
	*work = jobctx.Work{}
	return decodeKnown(plain, work)
}

// pack returns the envelope of a new job, and leaves the job's plan masked. Last has the contents that were
// packed before: the jobs of a batch share them, and encoding them for each takes a sixth of a submission's time.
func (s *Store) pack(masker *mask.Masker, id jobctx.JobID, job *jobctx.Job, last *contents) ([]byte, error) {
	e := envelope{envelopeHead{id, job.Plan.Inputs}, contents{
		Routine: job.Routine, Approval: lenient{Context: job.Approval}, Plan: job.Plan,
		text: last.text, // so that only the other fields can make the two differ
	}}
	e.Plan.Inputs = nil
	head, _ := json.Marshal(&e.envelopeHead) // text always encodes
	unclosed := len(head) - 1
	if last.text != nil && reflect.DeepEqual(&e.contents, last) && hidesNothing(masker, head) {
		return slices.Concat(head[:unclosed], last.text), nil
	}
	data, err := json.Marshal(&e)
	if err != nil {
		return nil, err
	}
	if hidesNothing(masker, data) {
		*last = e.contents
		last.text = data[unclosed:]
		return data, nil
	}
	if job.Plan.Work, e.Sealed, err = s.protect(masker, job.Plan.Work); err != nil {
		return nil, err
	}
	e.Plan, e.Inputs = job.Plan, job.Plan.Inputs
	e.Plan.Inputs = nil
	return json.Marshal(&e)
}

func hidesNothing(masker *mask.Masker, doc []byte) bool {
	masked, _ := masker.JSON(doc)
	return bytes.Equal(masked, doc)
}

// unpack fills in a job's plan and context, and returns what is sealed.
func unpack(data []byte, job *jobctx.Job) (sealed []byte, err error) {
	var e envelope
	err = e.decode(data)
	if err != nil && !errors.Is(err, ErrNewer) {
		return nil, err
	}
	return e.fill(job, e.Inputs), err
}

func (c *contents) fill(job *jobctx.Job, inputs jobctx.Vars) (sealed []byte) {
	job.Routine, job.Approval, job.Plan = c.Routine, c.Approval.Context, c.Plan
	job.Plan.Inputs = inputs
	return c.Sealed
}

// unpackShared is unpack for a worker, which changes nothing in a job: jobs in
// a row that differ only in their inputs share their steps and context.
func (s *Store) unpackShared(data []byte, job *jobctx.Job) (sealed []byte, err error) {
	if last := s.lastContents.Load(); last != nil {
		if head, shares := bytes.CutSuffix(data, last.text); shares {
			if inputs, ok := readHead(head); ok {
				return last.fill(job, inputs), nil
			}
		}
	}
	var e envelope
	if err := e.decode(data); err != nil {
		return nil, err
	}
	// An input may be named "routine" too, but then what goes before is no head.
	head, _, _ := bytes.Cut(data, []byte(`,"routine":`))
	if _, ok := readHead(head); ok {
		e.text = bytes.Clone(data[len(head):])
		s.lastContents.Store(&e.contents)
	}
	return e.fill(job, e.Inputs), nil
}

// readHead reads the start of an envelope, if that has nothing of its contents. A forged envelope from Redis could
// otherwise put a context before a true one's end: JSON merges the two, and the true job would share the result.
func readHead(text []byte) (_ jobctx.Vars, ok bool) {
	if _, named := envelopeID(text); named && len(text) == len(`{"id":""`)+idLength { // it has room for nothing else
		return nil, true
	}
	var head envelopeHead
	object := append(slices.Clip(text), '}')
	ok = json.Valid(object) && decodeKnown(object, &head) == nil
	return head.Inputs, ok
}

// envelopeID reads the id that every envelope starts with, without trusting the rest.
func envelopeID(data []byte) (string, bool) {
	rest, ok := bytes.CutPrefix(data, []byte(`{"id":"`))
	if !ok || len(rest) < idLength || len(bytes.Trim(rest[:idLength], idAlphabet)) > 0 {
		return "", false
	}
	return string(rest[:idLength]), true
}
