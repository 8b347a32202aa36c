package storage

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"gorm.io/gorm"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// queuedSeq is the seq of job_queued, which is read off the job's row and not stored.
const queuedSeq = 1

// plainEvent is an Event without its MarshalJSON.
type plainEvent jobctx.Event

// A record is an event as it is stored.
type record struct {
	plainEvent
	Ruleset string `json:"ruleset,omitzero"`
	Sealed  []byte `json:"sealed,omitzero"`
}

type journalRow struct {
	Job       string
	Seq, Part int64
	Body      []byte
}

func (journalRow) TableName() string { return "journal" }

func (s *Store) encode(lines []byte, e *execution.Entry, ruleset string) ([]byte, error) {
	r := record{plainEvent: plainEvent(e.Event), Ruleset: ruleset}
	if e.Private != nil {
		r.Sealed = s.vault.Seal(journalLabel, e.Private)
	}
	if lines == nil {
		lines = make([]byte, 0, usualRow)
	}
	return r.appendJSON(lines)
}

// usualRow is the size of a row that holds a job's start and its first call's.
const usualRow = 512

// insertJournal passes over rows that are there already, if they are sent again after a lost answer.
func (t tx) insertJournal(rows []journalRow, again bool) error {
	ending := ""
	if again {
		ending = " ON CONFLICT DO NOTHING" // it slows PostgreSQL, so not always
	}
	return insert(t, "journal (job, seq, part, body)", ending, rows,
		func(r journalRow) []any { return []any{r.Job, r.Seq, r.Part, r.Body} })
}

// append adds events to the journal of a job that no worker is writing to.
func (t tx) append(job string, events ...jobctx.Event) error {
	entries := make([]execution.Entry, len(events))
	for i := range events {
		entries[i].Event = events[i]
	}
	return t.appendEntries(job, entries)
}

func (t tx) appendEntries(job string, events []execution.Entry) error {
	seq, err := lastSeq(t.DB, job)
	row := journalRow{Job: job, Seq: seq}
	for i := 0; err == nil && i < len(events); i++ {
		row.Seq++
		events[i].Seq, events[i].Time = row.Seq, t.now
		row.Body, err = t.store.encode(row.Body, &events[i], "")
	}
	if err != nil || len(events) == 0 {
		return err
	}
	return t.insertJournal([]journalRow{row}, false)
}

func lastSeq(db *gorm.DB, job string) (int64, error) {
	return raw[int64](db, "SELECT COALESCE(MAX(seq), ?) FROM journal WHERE job = ?", queuedSeq, job)
}

// JournalLength returns how many events a job has, without reading them.
func (s *Store) JournalLength(ctx context.Context, id jobctx.JobID) (int64, error) {
	return lastSeq(s.reader(ctx), string(id))
}

// records returns a job's stored events after a seq, without its output.
func records(db *gorm.DB, job string, after int64) ([]record, error) {
	var rows []journalRow
	if err := db.Where("job = ? AND seq > ? AND part = 0", job, after).Order("seq").Find(&rows).Error; err != nil {
		return nil, fmt.Errorf("read the journal of job %s: %w", job, err)
	}
	var all []record
	seen := after
	for _, row := range rows {
		some, err := row.decode(seen)
		if err != nil {
			return nil, err
		}
		all, seen = append(all, some...), row.Seq
	}
	return all, nil
}

// decode returns the row's events after a seq.
func (row journalRow) decode(after int64) ([]record, error) {
	var out []record
	for line := range bytes.Lines(row.Body) {
		var r record
		if err := json.Unmarshal(line, &r); err != nil {
			return nil, refusal.Conflictf("the journal of job %s is damaged near event %d: %v",
				row.Job, row.Seq, err)
		}
		r.V, r.Job = 1, jobctx.JobID(row.Job)
		if r.Seq > after || row.Part > 0 {
			out = append(out, r)
		}
	}
	return out, nil
}

// unseal returns events with what was masked in them.
func (s *Store) unseal(stored []record) (events []execution.Entry, err error) {
	events = make([]execution.Entry, len(stored))
	for i := 0; err == nil && i < len(stored); i++ {
		events[i].Event = jobctx.Event(stored[i].plainEvent)
		if stored[i].Sealed != nil {
			events[i].Private, err = s.vault.Open(journalLabel, stored[i].Sealed)
		}
	}
	return events, err
}

// Events returns the next page of a job's journal, which is empty at its present
// end, and moves the cursor past it. It needs the job's full id.
func (s *Store) Events(ctx context.Context, id jobctx.JobID, cursor *resource.Cursor) ([]jobctx.Event, error) {
	db := s.reader(ctx)
	next := *cursor
	var events []jobctx.Event
	if next.Seq <= queuedSeq {
		job, err := loadJob(db, id, "")
		if err != nil {
			return nil, err
		}
		first := jobctx.Event{
			V: 1, Job: id, Seq: queuedSeq, Time: job.CreatedAt.time(), Type: jobctx.JobQueued, Routine: job.Routine,
		}
		if job.State == jobctx.Skipped {
			first.Type = jobctx.JobEnd
			first.State = job.State
			first.Reason = string(job.Reason)
			first.Detail = job.Detail
		}
		if next.Seq < queuedSeq {
			events, next.Seq = append(events, first), queuedSeq
		}
	}
	query := db.Where("job = ? AND (seq, part) > (?, ?)", id, next.Seq, next.Part).Order("seq, part").Limit(maxRows)
	if !next.Output {
		query = query.Where("part = 0")
	}
	var rows []journalRow
	if err := query.Find(&rows).Error; err != nil {
		return nil, fmt.Errorf("read the journal of job %s: %w", id, err)
	}
	for _, row := range rows {
		stored, err := row.decode(next.Seq)
		if err != nil {
			return nil, err
		}
		for _, r := range stored {
			if r.Ruleset != "" {
				if err := r.expand(db); err != nil {
					return nil, err
				}
			}
			events = append(events, jobctx.Event(r.plainEvent))
		}
		next.Seq, next.Part = row.Seq, row.Part
	}
	*cursor = next
	return events, nil
}

// Journal returns all of a job's events so far, without its output. It needs the job's full id.
func (s *Store) Journal(ctx context.Context, id jobctx.JobID) (all []jobctx.Event, err error) {
	for cursor := (resource.Cursor{}); ; {
		events, err := s.Events(ctx, id, &cursor)
		if err != nil || len(events) == 0 {
			return all, err
		}
		all = append(all, events...)
	}
}
