package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"gorm.io/gorm"

	"github.com/remit-run/remit/internal/audit"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// maxAuditText bounds what an entry quotes of a request.
const maxAuditText = 500

type auditRow struct {
	ID                     string
	MadeAt                 millis
	Author, Action, Target string
	Routine                string
	Job                    jobctx.JobID
	Allowed                bool
	Detail                 string
}

func (auditRow) TableName() string { return "audit" }

// audit writes an entry. If the transaction's context carries one, this takes its place.
func (t tx) audit(e resource.AuditEntry) error {
	*t.audited = true
	text := func(value string) string { return storable(plain.Cut(value, maxAuditText)) }
	return t.Create(&auditRow{
		ID: newID(), MadeAt: at(t.now), Author: text(e.By), Action: e.Action, Target: text(e.Target),
		Routine: text(e.Routine), Job: e.Job, Allowed: e.Allowed, Detail: text(e.Detail),
	}).Error
}

// changedNothing says that the transaction does not make the change that its context's entry is about.
func (t tx) changedNothing() { *t.audited = true }

// auditPending writes the entry that the transaction's context carries, unless that has been seen to.
func (t tx) auditPending() error {
	pending := audit.From(t.ctx)
	if pending == nil || pending.Written || *t.audited {
		return nil
	}
	return t.audit(pending.AuditEntry)
}

// changeActions names the commands behind the changes of a routine that no caller of the service makes,
// such as those of a routines folder or of a program that embeds Remit.
var changeActions = map[string]string{
	"applied": "apply", "paused": "pause", "resumed": "resume", "revoked": "revoke", "deleted": "delete",
	"its": "remove file",
}

// auditChange writes the entry for a change of one routine.
func (t tx) auditChange(routine, author, what string) error {
	verb, _, _ := strings.Cut(what, " ")
	e := resource.AuditEntry{By: author, Action: cmp.Or(changeActions[verb], "set"), Allowed: true}
	if pending := audit.From(t.ctx); pending != nil {
		e = pending.AuditEntry
	}
	e.Target, e.Routine = routine, routine
	if e.Action == "set" {
		e.Detail = what
	}
	return t.audit(e)
}

// auditSubmission records who asked for a submission's jobs. A repeat of an earlier request changes nothing.
func (t tx) auditSubmission(sub *submission) error {
	pending := cmp.Or(sub.audit, audit.From(t.ctx))
	if pending == nil || sub.stale || len(sub.receipts) == 0 || sub.receipts[0].Repeat {
		return nil
	}
	e, first := pending.AuditEntry, sub.receipts[0].Job
	e.Routine, e.Job, e.Detail = first.Routine, cmp.Or(e.Job, first.ID), "made job "+string(first.ID)
	if len(sub.receipts) > 1 {
		e.Detail += fmt.Sprintf(" and %d more", len(sub.receipts)-1)
	}
	err := insert(t, "requesters (job, author)", "", sub.receipts, func(r Receipt) []any {
		return []any{string(r.Job.ID), storable(e.By)}
	})
	if err != nil {
		return err
	}
	return t.audit(e)
}

// Audit writes an entry that goes with no change, such as that of a refusal.
func (s *Store) Audit(ctx context.Context, e resource.AuditEntry) error {
	return s.transact(audit.Without(ctx), func(t tx) error { return t.audit(e) })
}

// AuditEntries returns entries, newest first, of the routines that some patterns match. No pattern means all entries.
func (s *Store) AuditEntries(
	ctx context.Context, f resource.AuditFilter, patterns []string,
) ([]resource.AuditEntry, error) {
	query := s.matching(s.reader(ctx), patterns).
		Where(&auditRow{Action: storable(f.Action), Routine: storable(f.Routine)}).
		Where("made_at >= ?", at(f.Since))
	if len(patterns) > 0 {
		query = query.Where("routine <> ''")
	}
	if by := storable(f.By); by != "" {
		query = query.Where("author IN ?", []string{by, "token " + by, "web " + by, "slack " + by})
	}
	if f.Refused {
		query = query.Where("NOT allowed")
	}
	if f.Before != "" {
		query = query.Where("id < ?", storable(f.Before))
	}
	return auditEntries(query.Limit(cmp.Or(f.Limit, 50)))
}

// JobAudit returns the changes that were made to a job, newest first.
func (s *Store) JobAudit(ctx context.Context, id jobctx.JobID) ([]resource.AuditEntry, error) {
	return auditEntries(s.reader(ctx).Where("job = ? AND job <> '' AND allowed", id))
}

func auditEntries(query *gorm.DB) ([]resource.AuditEntry, error) {
	return findAll(query.Order("id DESC"), "read the audit record", func(row auditRow) resource.AuditEntry {
		return resource.AuditEntry{
			ID: row.ID, Time: row.MadeAt.time(), By: row.Author, Action: row.Action, Target: row.Target,
			Allowed: row.Allowed, Routine: row.Routine, Job: row.Job, Detail: row.Detail,
		}
	})
}

// Requester returns who asked for a job, or "" if nobody did.
func (s *Store) Requester(ctx context.Context, id jobctx.JobID) (string, error) {
	return requester(s.reader(ctx), id)
}

func requester(db *gorm.DB, id jobctx.JobID) (string, error) {
	return scan[string](db.Table("requesters").Select("author").Where("job = ?", id))
}

// requesters returns everyone whose request a job goes back to: through its retries, and through its ancestors.
func (t tx) requesters(id jobctx.JobID) (authors []string, _ error) {
	for queue := []jobctx.JobID{id}; len(queue) > 0; queue = queue[1:] {
		row, err := loadJob(t.DB, queue[0], "")
		if errors.Is(err, refusal.ErrNotFound) {
			continue // it has been pruned, or there is none
		}
		if err != nil {
			return nil, err
		}
		author, err := requester(t.DB, queue[0])
		if err != nil {
			return nil, err
		}
		if author != "" {
			authors = append(authors, author)
		}
		job := row.job()
		queue = append(queue, cmp.Or(job.Parent, job.Plan.RetryOf))
	}
	return authors, nil
}
