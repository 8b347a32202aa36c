package storage

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// A claim is one worker's request for the jobs of some envelopes.
type claim struct {
	worker  *resource.Worker
	ids     []string
	digests [][]byte
	won     []*jobRow
}

// Claim starts a lease on each job whose envelope is the stored one, and which
// the worker may have now. It returns a line for each envelope that is false or
// not this worker's. A mere duplicate is dropped without one.
func (s *Store) Claim(
	ctx context.Context, w *resource.Worker, envelopes [][]byte,
) (leases []*Lease, dropped []string, err error) {
	c := &claim{worker: w}
	byDigest := make(map[[sha256.Size]byte][]byte, len(envelopes))
	for _, data := range envelopes {
		id, ok := envelopeID(data)
		if !ok {
			dropped = append(dropped, "an envelope names no job")
			continue
		}
		if err := s.understands(data); err != nil {
			dropped = append(dropped, s.leaveToNewer(id, err)...)
			continue
		}
		digest := sha256.Sum256(data)
		c.ids, c.digests, byDigest[digest] = append(c.ids, id), append(c.digests, digest[:]), data
	}
	if len(c.ids) == 0 {
		return nil, dropped, nil
	}
	if err := s.commit(ctx, s.writers.claims, func(b *batch) { b.claims = append(b.claims, c) }); err != nil {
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

// claim settles the claims of one transaction. A busy worker makes one for every few slots
// that fall free, so each worker's share their statements.
func (t tx) claim(claims []*claim) error {
	byWorker := map[*resource.Worker][]*claim{}
	for _, c := range claims {
		c.won, byWorker[c.worker] = nil, append(byWorker[c.worker], c)
	}
	for w, claims := range byWorker {
		var keys []claimKey
		claimants := map[[sha256.Size]byte]*claim{}
		for _, c := range claims {
			for i, digest := range c.digests {
				keys = append(keys, claimKey{c.ids[i], digest})
				claimants[[sha256.Size]byte(digest)] = c
			}
		}
		slices.SortFunc(keys, func(a, b claimKey) int { return strings.Compare(a.id, b.id) }) // the order of locking
		for some := range slices.Chunk(keys, maxRows) {
			won, err := t.leaseAll(w, some)
			if err != nil {
				return err
			}
			for _, row := range won {
				c := claimants[[sha256.Size]byte(row.Digest)]
				c.won = append(c.won, row)
			}
		}
	}
	return nil
}

// A claimKey is what an envelope says of its job.
type claimKey struct {
	id     string
	digest []byte
}

func columnsOf(keys []claimKey) (ids []string, digests [][]byte) {
	ids, digests = make([]string, len(keys)), make([][]byte, len(keys))
	for i, b := range keys {
		ids[i], digests[i] = b.id, b.digest
	}
	return ids, digests
}

// leaseAll claims the jobs that need not wait for a turn in one statement, and then the rest one by one.
func (t tx) leaseAll(w *resource.Worker, keys []claimKey) ([]*jobRow, error) {
	won, err := t.lease(w, keys, "(overlap = '' OR started_at > 0)")
	if err != nil || len(won) == len(keys) {
		return won, err
	}
	inTurn, err := t.leaseInTurn(w, keys)
	return append(won, inTurn...), err
}

// lease is the one conditional update that gives jobs to a worker. One of a revoked routine is marked to stop.
func (t tx) lease(w *resource.Worker, keys []claimKey, condition string) (won []*jobRow, err error) {
	ids, digests := columnsOf(keys)
	var subqueues []string
	for _, subqueue := range SubqueuesOf(*w) {
		subqueues = append(subqueues, string(subqueue))
	}
	now := int64(at(t.now))
	// A digest covers its envelope's id, so matching any of each is matching a pair.
	s := t.sql(
		"UPDATE jobs SET state = 'running', lane = '', fence = fence + 1, session = ?, worker = ?, claimed_at = ?, "+
			"cancel = CASE WHEN "+isRevoked+" THEN 'revoked' ELSE '' END, "+
			"started_at = CASE WHEN started_at = 0 THEN ? ELSE started_at END WHERE id", string(w.ID), w.Name, now, now)
	in(s, ids).add(" AND digest")
	in(s, digests).add(" AND "+stillQueued+" AND "+isDispatched+" AND "+condition+" AND machine IN ('', ?) AND lane",
		w.Machine)
	in(s, subqueues).add(" RETURNING id, digest, fence, cause, machine, scheduled_at, ran, " +
		"created_at, parent, has_children, cleanup, lock_name, overlap, tools_version")
	err = s.query(func(rows *sql.Rows) error {
		row := &jobRow{State: jobctx.Running, Session: w.ID, Worker: w.Name}
		won = append(won, row)
		return rows.Scan(&row.ID, &row.Digest, &row.Fence, (*string)(&row.Cause), &row.Machine,
			(*int64)(&row.ScheduledAt), &row.Ran, (*int64)(&row.CreatedAt), &row.Parent, &row.HasChildren,
			(*string)(&row.Cleanup), &row.LockName, (*string)(&row.Overlap), &row.ToolsVersion)
	})
	slices.SortFunc(won, func(a, b *jobRow) int { return strings.Compare(a.ID, b.ID) })
	return won, err
}

// diagnose says why the envelopes in lost were not claimed.
func (s *Store) diagnose(ctx context.Context, c *claim, lost map[[sha256.Size]byte][]byte) (lines []string) {
	rows, err := raw[[]jobRow](s.reader(ctx), "SELECT id, state, hold, lane, digest FROM jobs WHERE id IN ?", c.ids)
	if err != nil {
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
		case rows[j].State == jobctx.Queued && rows[j].Dispatch == dispatched &&
			!slices.Contains(SubqueuesOf(*c.worker), rows[j].Subqueue):
			lines = append(lines, "job "+id+" belongs in lane "+string(rows[j].Subqueue))
		}
	}
	return lines
}
