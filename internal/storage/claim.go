package storage

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// A claim is one worker's bid for the jobs of some envelopes.
type claim struct {
	worker  *Worker
	ids     []string
	digests [][]byte
	won     []*jobRow
}

// Claim starts a lease on each job whose envelope is the stored one, and which
// the worker may have now. It returns a line for each envelope that is false or
// not this worker's. A mere duplicate is dropped without one.
func (s *Store) Claim(ctx context.Context, w *Worker, envelopes [][]byte) (leases []*Lease, dropped []string, err error) {
	c := &claim{worker: w}
	byDigest := make(map[[sha256.Size]byte][]byte, len(envelopes))
	for _, data := range envelopes {
		id, ok := envelopeID(data)
		if !ok {
			dropped = append(dropped, "an envelope names no job")
			continue
		}
		digest := sha256.Sum256(data)
		c.ids, c.digests, byDigest[digest] = append(c.ids, id), append(c.digests, digest[:]), data
	}
	if len(c.ids) == 0 {
		return nil, dropped, nil
	}
	if err := s.commit(ctx, &s.writer, func(b *batch) { b.claims = append(b.claims, c) }); err != nil {
		return nil, dropped, fmt.Errorf("claim jobs: %w", err)
	}
	for _, row := range c.won {
		digest := [sha256.Size]byte(row.Digest)
		row.Envelope = byDigest[digest]
		delete(byDigest, digest)
		leases = append(leases, &Lease{store: s, row: row, seq: queuedSeq})
	}
	if len(byDigest) > 0 {
		dropped = append(dropped, s.diagnose(ctx, c, byDigest)...)
	}
	return leases, dropped, nil
}

func (t tx) claim(c *claim) error {
	c.won = nil
	var lanes []string
	for _, lane := range c.worker.Lanes() {
		lanes = append(lanes, string(lane))
	}
	now := int64(at(t.now))
	// A digest covers its envelope's id, so matching any of each is matching a pair.
	// The concatenation keeps the planner on the primary key.
	s := t.sql("UPDATE jobs SET state = 'running', lane = '', fence = fence + 1, session = ?, worker = ?, claimed_at = ?, "+
		"started_at = CASE WHEN started_at = 0 THEN ? ELSE started_at END WHERE id", string(c.worker.ID), c.worker.Name, now, now)
	in(s, c.ids).add(" AND digest")
	in(s, c.digests).add(" AND state || '' = 'queued' AND hold = 0 AND machine IN ('', ?) AND lane", c.worker.Machine)
	in(s, lanes).add(" RETURNING id, digest, fence, cause, machine, scheduled_at, ran")
	err := s.query(func(rows *sql.Rows) error {
		row := &jobRow{State: jobctx.Running, Session: c.worker.ID, Worker: c.worker.Name}
		c.won = append(c.won, row)
		return rows.Scan(&row.ID, &row.Digest, &row.Fence, (*string)(&row.Cause), &row.Machine, (*int64)(&row.ScheduledAt), &row.Ran)
	})
	slices.SortFunc(c.won, func(a, b *jobRow) int { return strings.Compare(a.ID, b.ID) })
	return err
}

// diagnose says why the envelopes in lost were not claimed.
func (s *Store) diagnose(ctx context.Context, c *claim, lost map[[sha256.Size]byte][]byte) (lines []string) {
	var rows []jobRow
	if err := s.read.WithContext(ctx).Select("id", "state", "hold", "lane", "digest").Where("id IN ?", c.ids).Find(&rows).Error; err != nil {
		return []string{"cannot tell why envelopes did not match: " + err.Error()}
	}
	for i, id := range c.ids {
		if lost[[sha256.Size]byte(c.digests[i])] == nil {
			continue
		}
		j := slices.IndexFunc(rows, func(r jobRow) bool { return r.ID == id })
		switch {
		case j < 0:
			lines = append(lines, "job "+id+" is not in the database")
		case !bytes.Equal(rows[j].Digest, c.digests[i]):
			lines = append(lines, "the envelope of job "+id+" is not the stored one")
		case rows[j].State == jobctx.Queued && rows[j].Hold == dispatched && !slices.Contains(c.worker.Lanes(), rows[j].Lane):
			lines = append(lines, "job "+id+" belongs in lane "+string(rows[j].Lane))
		}
	}
	return lines
}

// A Past is a claimed job with all that it has done before.
type Past struct {
	// Job has its true plan.
	Job jobctx.Job
	// Events is the journal so far.
	Events []Entry
	// Approvals are the job's earlier asks, oldest first.
	Approvals []jobctx.Approval
	// Ran is the running time used up.
	Ran time.Duration
}

// Open reads the leased job and its journal. Nothing may be recorded before it.
// After an error the job cannot run here, and the holder should end it.
func (l *Lease) Open(ctx context.Context) (Past, error) {
	past := Past{Job: l.row.head(), Ran: time.Duration(l.row.Ran) * time.Millisecond}
	if l.row.Fence > 1 || l.row.Cause == jobctx.ByRetry {
		db := l.store.read.WithContext(ctx)
		var stored []record
		err := persist(ctx, func() (err error) {
			if err = db.Raw("SELECT COALESCE(MAX(seq), ?) FROM journal WHERE job = ?", queuedSeq, l.row.ID).Scan(&l.seq).Error; err != nil {
				return err
			}
			if past.Approvals, err = approvals(db.Where("job = ?", l.row.ID)); err != nil {
				return err
			}
			stored, err = records(db, l.row.ID)
			return err
		})
		if err == nil {
			past.Events, err = l.store.unseal(stored)
		}
		if err != nil {
			return past, fmt.Errorf("read the journal: %w", err)
		}
	}
	sealed, err := l.store.unpackShared(l.row.Envelope, &past.Job)
	l.row.Routine = past.Job.Routine
	if err == nil {
		err = l.store.reveal(&past.Job.Plan.Work, sealed)
	}
	return past, err
}
