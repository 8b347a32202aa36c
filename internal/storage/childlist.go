package storage

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

// A ChildList is the children of one job, as they stood when it was read. It is not for concurrent use.
type ChildList struct {
	store *Store
	// children are oldest first, and latest has the index of each call's last one.
	children []execution.Child
	latest   map[jobctx.Position]int
	// ahead has the indexes of the children whose results are read, and have yet to be asked for.
	ahead map[int]execution.Child
}

// Children reads the children of a job. It waits out an outage of the database.
func (s *Store) Children(ctx context.Context, parent jobctx.JobID) (l *ChildList, _ error) {
	const query = `
		SELECT id, routine, parent_call, attempt, state, reason, detail FROM jobs
		WHERE parent = ? AND parent <> '' ORDER BY id`
	err := persist(ctx, func() error {
		l = &ChildList{store: s, latest: map[jobctx.Position]int{}}
		return s.each(ctx, func(rows *sql.Rows) error {
			var c execution.Child
			err := rows.Scan((*string)(&c.ID), &c.Routine, (*string)(&c.Call), &c.Attempt,
				(*string)(&c.State), (*string)(&c.Reason), &c.Detail)
			if i, seen := l.latest[c.Call]; !seen || l.children[i].Attempt < c.Attempt {
				l.latest[c.Call] = len(l.children)
			}
			l.children = append(l.children, c)
			return err
		}, query, parent)
	})
	if err != nil {
		return nil, fmt.Errorf("read the children of job %s: %w", parent, err)
	}
	return l, nil
}

// Calls returns those that have started a child, in the order of their last ones.
func (l *ChildList) Calls() (calls []jobctx.Position) {
	for i := range l.children {
		if call := l.children[i].Call; l.latest[call] == i {
			calls = append(calls, call)
		}
	}
	return calls
}

// Latest returns the last child that a call started, with its result if it has ended, or nil.
func (l *ChildList) Latest(ctx context.Context, call jobctx.Position) (*execution.Child, error) {
	i, found := l.latest[call]
	if !found {
		return nil, nil
	}
	if !l.children[i].State.Ended() {
		return &l.children[i], nil
	}
	if _, read := l.ahead[i]; !read {
		if err := persist(ctx, func() error { return l.readAhead(ctx, i) }); err != nil {
			return nil, fmt.Errorf("read the result of job %s: %w", l.children[i].ID, err)
		}
	}
	return new(l.ahead[i]), nil
}

// readAhead reads the results of a child and of the next few, since calls are collected in their order.
func (l *ChildList) readAhead(ctx context.Context, first int) error {
	results := map[string]*childResult{}
	var ids []string
	for i := first; i < min(first+maxRows, len(l.children)); i++ {
		if child := &l.children[i]; child.State.Ended() {
			ids, results[string(child.ID)] = append(ids, string(child.ID)), &childResult{index: i}
		}
	}
	err := l.store.each(ctx, func(rows *sql.Rows) error {
		var job string
		var body []byte
		if err := rows.Scan(&job, &body); err != nil {
			return err
		}
		return results[job].read(body)
	}, "SELECT job, body FROM journal WHERE job IN ? AND part = 0 ORDER BY job, seq", ids)
	if err != nil {
		return err
	}
	l.ahead = make(map[int]execution.Child, len(results))
	for _, r := range results {
		last, err := l.store.unseal([]record{r.last})
		if err != nil {
			return refusal.Conflictf("%v", err)
		}
		child := l.children[r.index]
		child.Last, child.Untrusted = last[0], r.untrusted
		l.ahead[r.index] = child
	}
	return nil
}

// A childResult is what a parent takes from a child's journal.
type childResult struct {
	index     int
	last      record
	untrusted bool
	inFinally bool
}

// read takes in one row of the journal. It decodes only the lines that can matter, which are few.
func (r *childResult) read(body []byte) error {
	for line := range bytes.Lines(body) {
		if !bytes.Contains(line, []byte(jobctx.CallEnd)) && !bytes.Contains(line, []byte(`"untrusted"`)) &&
			!bytes.Contains(line, []byte(jobctx.FinallyStart)) {
			continue
		}
		var e record
		if err := json.Unmarshal(line, &e); err != nil {
			return refusal.Conflictf("a child's journal is damaged: %v", err)
		}
		r.untrusted = r.untrusted || e.Untrusted
		r.inFinally = r.inFinally || e.Type == jobctx.FinallyStart
		// A retry's journal starts with the steps that it inherits, so the last step need not be the last event.
		if e.Type == jobctx.CallEnd && e.Call == e.Call.Step() && !r.inFinally &&
			e.Call.StepIndex() >= r.last.Call.StepIndex() {
			r.last = e
		}
	}
	return nil
}
