package storage

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/remit-run/remit/internal/audit"
	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// ErrStale reports that a routine changed between its reading and a job's submission.
var ErrStale = errors.New("the routine has changed")

// A Draft is a job that is about to be stored.
type Draft struct {
	// Job gives the routine, trigger, queue, node, scheduled time, context and plan.
	// With the state Skipped, it is a record of a slot that does not run.
	Job jobctx.Job
	// Version is that of the stored routine that the job was made from, or zero.
	Version int64
	// Key, if set, makes the job unique in its routine: a second draft yields the first one's job.
	Key string
	// Overlap says what to do if the routine has a live job. The zero value allows it.
	Overlap jobctx.Overlap
	// Alone makes the overlap hold until the job starts: it is not claimed while another of its routine is under way.
	Alone bool
	// Holder is a foreground worker that alone may claim the job, for as long as it lives.
	Holder jobctx.WorkerID
}

// A Receipt says what became of a draft.
type Receipt struct {
	Job jobctx.Job
	// Repeat is set if the draft's key already had a job.
	Repeat bool
	// Dispatch is set if the caller is to put the job in Redis.
	Dispatch *Dispatch
}

// A submission is drafts that are stored together or not at all.
type submission struct {
	drafts   []Draft
	rows     []*jobRow
	carrier  Carrier
	receipts []Receipt
	stale    bool
	audit    *audit.Pending // of the caller, whose context does not reach a batch
}

// Submit stores jobs with their plans and contexts frozen, all or none. They are durable when it returns.
// It masks the drafts' plans, so none can be submitted again.
func (s *Store) Submit(ctx context.Context, drafts []Draft, carrier Carrier) ([]Receipt, error) {
	masker, err := s.masker(ctx)
	if err != nil {
		return nil, err
	}
	sub, err := s.prepare(masker, drafts, carrier)
	if err == nil {
		sub.audit = audit.From(ctx)
		err = s.commit(ctx, s.writers.submissions, func(b *batch) { b.submissions = append(b.submissions, sub) })
	}
	if err == nil && sub.stale {
		err = ErrStale
	}
	if err != nil {
		return nil, wrap("submit job", err)
	}
	return sub.receipts, nil
}

func (s *Store) prepare(masker *mask.Masker, drafts []Draft, carrier Carrier) (*submission, error) {
	sub := &submission{drafts: drafts, carrier: carrier, rows: make([]*jobRow, len(drafts))}
	var last contents
	for i := range drafts {
		d := &drafts[i]
		id := newID()
		lock, hasFinally := lockOf(&d.Job.Plan), len(d.Job.Plan.Finally) > 0 // before masking can hide them
		packed, err := s.pack(masker, jobctx.JobID(id), &d.Job, &last)
		if err != nil {
			return nil, err
		}
		digest := sha256.Sum256(packed)
		sub.rows[i] = &jobRow{
			ID: id, Routine: d.Job.Routine, State: cmp.Or(d.Job.State, jobctx.Queued), Reason: d.Job.Reason,
			Detail: d.Job.Detail,
			Cause:  d.Job.Trigger, Queue: cmp.Or(d.Job.Queue, resource.DefaultQueue), Node: d.Job.Node,
			Machine: d.Job.Machine, Holder: d.Holder, Dedupe: storable(d.Key), Scratch: string(d.Job.Plan.Scratch),
			Missed: d.Job.Missed, Digest: digest[:], Envelope: packed,
			Parent: string(d.Job.Parent), ParentCall: d.Job.ParentCall, LockName: lock,
		}
		if hasFinally {
			sub.rows[i].Cleanup = cleanupArmed
		}
		if d.Alone {
			sub.rows[i].Overlap = d.Overlap
		}
		if d.Job.ScheduledAt != nil {
			sub.rows[i].ScheduledAt = at(*d.Job.ScheduledAt)
		}
	}
	return sub, nil
}

// An intake admits the drafts of one transaction, in order.
type intake struct {
	tx
	versions map[string]int64
	live     map[string][]*jobRow // for routines whose overlap matters
	keys     map[[2]string]*jobRow
	rows     []*jobRow
	replaced []*jobRow
}

func (t tx) submit(subs []*submission) error {
	if len(subs) == 0 {
		return nil
	}
	n := intake{tx: t, versions: map[string]int64{}, live: map[string][]*jobRow{}, keys: map[[2]string]*jobRow{}}
	if err := n.survey(subs); err != nil {
		return err
	}
	for _, sub := range subs {
		sub.stale = slices.ContainsFunc(sub.drafts, func(d Draft) bool {
			return d.Version != 0 && d.Version != n.versions[d.Job.Routine]
		})
		if sub.stale {
			continue
		}
		sub.receipts = make([]Receipt, len(sub.drafts))
		for i := range sub.drafts {
			sub.receipts[i] = n.admit(&sub.drafts[i], *sub.rows[i], sub.carrier)
		}
		if err := t.auditSubmission(sub); err != nil {
			return err
		}
	}
	return n.save()
}

// survey reads, and on PostgreSQL locks, what the drafts' admission depends on.
func (n *intake) survey(subs []*submission) (err error) {
	var stored, watched []string
	var keyed [][]any
	for _, sub := range subs {
		for i, d := range sub.drafts {
			name := d.Job.Routine
			if _, seen := n.versions[name]; !seen && d.Version != 0 {
				n.versions[name], stored = 0, append(stored, name)
			}
			if _, seen := n.live[name]; !seen && d.Overlap != "" {
				n.live[name], watched = nil, append(watched, name)
			}
			if d.Key != "" {
				keyed = append(keyed, []any{name, sub.rows[i].Dedupe})
			}
		}
	}
	lock := n.store.dialect.keyShare
	if len(watched) > 0 {
		lock = n.store.dialect.lock
	}
	if n.versions, err = n.readVersions(stored, lock); err != nil {
		return err
	}
	if len(watched) > 0 {
		rows, err := raw[[]*jobRow](n.DB,
			"SELECT id, routine, state FROM jobs WHERE "+isLive+" AND "+routineUnindexed+" IN ?", watched)
		if err != nil {
			return err
		}
		for _, row := range rows {
			n.live[row.Routine] = append(n.live[row.Routine], row)
		}
	}
	for _, key := range keyed {
		var id string
		err := n.sql("SELECT id FROM jobs WHERE routine = ? AND dedupe = ? AND dedupe <> ''", key...).
			query(func(rows *sql.Rows) error { return rows.Scan(&id) })
		if err == nil && id != "" {
			var row *jobRow
			if row, err = loadJob(n.DB, jobctx.JobID(id), ""); err == nil {
				n.keys[[2]string{row.Routine, row.Dedupe}] = row
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// admit takes its own copy of the row, because the transaction may run again.
func (n *intake) admit(d *Draft, row jobRow, carrier Carrier) Receipt {
	if row.Dedupe != "" {
		key := [2]string{row.Routine, row.Dedupe}
		if first := n.keys[key]; first != nil {
			return Receipt{Job: first.job(), Repeat: true}
		}
		n.keys[key] = &row
	}
	row.CreatedAt = at(n.now)
	live, watched := n.live[row.Routine]
	if row.State == jobctx.Queued && len(live) > 0 && d.Overlap == jobctx.OverlapSkip {
		row.State, row.Reason = jobctx.Skipped, jobctx.ReasonOverlap
		row.Detail = fmt.Sprintf("job %s was still %s", live[0].ID, live[0].State)
	}
	if row.State == jobctx.Skipped {
		row.EndedAt = row.CreatedAt
	} else {
		backlog := slices.ContainsFunc(live, func(r *jobRow) bool { return r.State == jobctx.Queued })
		row.Subqueue = row.subqueueFor(row.Cause == jobctx.BySchedule && !backlog)
		row.Dispatch = carrier.stateIn(row.Subqueue)
		if row.LockName != "" {
			row.Dispatch = locked
		}
		if len(live) > 0 && (d.Overlap == jobctx.OverlapQueue || d.Overlap == jobctx.OverlapReplace) {
			row.Dispatch, row.Subqueue = blocked, row.subqueueFor(true)
		}
		if d.Overlap == jobctx.OverlapReplace {
			n.replaced, live = append(n.replaced, live...), nil
		}
		if watched {
			n.live[row.Routine] = append(live, &row)
		}
	}
	n.rows = append(n.rows, &row)
	receipt := Receipt{Job: row.head()}
	receipt.Job.Approval, receipt.Job.Plan = d.Job.Approval, d.Job.Plan
	if row.State == jobctx.Queued && row.Dispatch == dispatched {
		receipt.Dispatch = &Dispatch{row.Subqueue, row.Envelope}
	}
	return receipt
}

func (t tx) insertJobs(rows []*jobRow) error {
	tools, err := t.toolsVersion()
	if err != nil {
		return err
	}
	const into = "jobs (id, routine, state, hold, lane, reason, detail, cause, queue, node, machine, holder, " +
		"dedupe, scratch, missed, scheduled_at, created_at, ended_at, digest, envelope, overlap, " +
		"parent, parent_call, attempt, cleanup, lock_name, tools_version)"
	return insert(t, into, "", rows, func(r *jobRow) []any {
		return []any{
			r.ID, r.Routine, string(r.State), int64(r.Dispatch), string(r.Subqueue), string(r.Reason), r.Detail,
			string(r.Cause), r.Queue,
			r.Node, r.Machine, string(r.Holder), r.Dedupe, r.Scratch, int64(r.Missed), int64(r.ScheduledAt),
			int64(r.CreatedAt), int64(r.EndedAt), r.Digest, r.Envelope, string(r.Overlap),
			r.Parent, string(r.ParentCall), int64(r.Attempt), string(r.Cleanup), r.LockName, tools,
		}
	})
}

func (n *intake) save() error {
	if err := n.insertJobs(n.rows); err != nil {
		return err
	}
	var notices []Notice
	for i, row := range n.rows {
		// The records of one outage stand together, and people hear of the first.
		if row.Reason == jobctx.ReasonMissed && (i == 0 || n.rows[i-1].Routine != row.Routine) {
			notices = append(notices, Notice{
				Kind: jobctx.NoticeMissed, Routine: row.Routine, Job: jobctx.JobID(row.ID), Detail: row.Detail,
			})
		}
	}
	replaced := make([]string, len(n.replaced))
	for i, old := range n.replaced {
		replaced[i] = old.ID
	}
	// A worker that ends a job locks it and then its routine, which this transaction has.
	if err := n.stop(replaced, jobctx.ReasonReplaced, n.store.dialect.nowait); err != nil {
		return err
	}
	return n.notify(notices...)
}
