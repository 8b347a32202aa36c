package store

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/remit-run/remit/jobctx"
)

// A Decision is the state of an ask.
type Decision string

// The states of an ask.
const (
	Pending   Decision = "pending"
	Approved  Decision = "approved"
	Denied    Decision = "denied"
	Expired   Decision = "expired"
	Withdrawn Decision = "withdrawn" // its job was cancelled
)

// An Approval is an ask: one exact call that waits for a person. Credentials in it are masked.
type Approval struct {
	ID      jobctx.ApprovalID `json:"id"`
	Job     jobctx.JobID      `json:"job"`
	Routine string            `json:"routine"`
	Call    Position          `json:"call"`
	Tool    jobctx.ToolName   `json:"tool"`
	Params  json.RawMessage   `json:"params"`
	// Summary is the call's main parameter, and Subject the part of it that caused the ask.
	Summary string           `json:"summary,omitzero"`
	Subject string           `json:"subject,omitzero"`
	Layer   jobctx.LayerName `json:"layer"`
	Rule    string           `json:"rule"`
	Reason  string           `json:"reason"`

	Workspace string      `json:"workspace"`
	Exec      jobctx.Exec `json:"exec,omitzero"`
	Inputs    jobctx.Vars `json:"inputs,omitzero"`
	Env       jobctx.Vars `json:"env,omitzero"`
	Secrets   []string    `json:"secrets,omitzero"`
	Diff      string      `json:"diff,omitzero"`
	// Changed says what differs from when this same call was last approved.
	Changed []string `json:"changed,omitzero"`
	// Untrusted is set if the job has taken in content from outside, which its inputs and parameters may carry.
	Untrusted bool `json:"untrusted,omitzero"`
	// ByModel is set if a model chose the call. Said is what it wrote with it, which nobody has verified.
	ByModel bool   `json:"by_model,omitzero"`
	Said    string `json:"model_said,omitzero"`

	// Key is a digest of the call with its inputs, env and secret names.
	Key string `json:"key"`
	// GrantKey is what a standing grant is stored under. It is empty where none could answer the ask.
	GrantKey string `json:"grant_key,omitzero"`
	// Witness is the state of what the call would act on, as digests by name.
	Witness map[string]string `json:"witness,omitzero"`

	State     Decision  `json:"state"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
	DecidedBy string    `json:"decided_by,omitzero"`
	DecidedAt time.Time `json:"decided_at,omitzero"`
	Note      string    `json:"note,omitzero"`
}

type bodyRow struct{ Body []byte }

func bodies[T any](query *gorm.DB, table string) ([]T, error) {
	var rows []bodyRow
	err := query.Table(table).Select("body").Order("id").Find(&rows).Error
	list := make([]T, len(rows))
	for i := 0; err == nil && i < len(rows); i++ {
		err = json.Unmarshal(rows[i].Body, &list[i])
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", table, err)
	}
	return list, nil
}

func approvals(query *gorm.DB) ([]Approval, error) { return bodies[Approval](query, "approvals") }

// Approvals returns the asks that wait for a person, oldest first.
func (s *Store) Approvals(ctx context.Context) ([]Approval, error) {
	return approvals(s.read.WithContext(ctx).Where("state = 'pending' AND expires_at > ?", at(s.Now())))
}

// Approval returns the ask whose id is, starts with or ends with id, decided or not.
func (s *Store) Approval(ctx context.Context, id jobctx.ApprovalID) (Approval, error) {
	full, err := s.resolve(ctx, "approvals", "ask", "approvals", string(id))
	if err != nil {
		return Approval{}, err
	}
	return oneApproval(s.read.WithContext(ctx), jobctx.ApprovalID(full))
}

func oneApproval(db *gorm.DB, id jobctx.ApprovalID) (Approval, error) {
	list, err := approvals(db.Where("id = ?", id))
	if err == nil && len(list) == 0 {
		err = notFound(fmt.Sprintf("no ask has the id %q; `remit approvals` lists them", id))
	}
	if err != nil {
		return Approval{}, err
	}
	return list[0], nil
}

func (t tx) saveApproval(a Approval) error {
	body, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return t.sql("INSERT INTO approvals VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET state = excluded.state, body = excluded.body",
		string(a.ID), string(a.Job), string(a.State), int64(at(a.ExpiresAt)), body).exec()
}

func (t tx) park(row *jobRow, a Approval) error {
	a.ID, a.Job, a.Routine, a.State, a.CreatedAt = jobctx.ApprovalID(newID()), jobctx.JobID(row.ID), row.Routine, Pending, t.now
	if err := t.saveApproval(a); err != nil {
		return err
	}
	if err := t.notify(Notice{Kind: jobctx.NoticeAsk, Routine: a.Routine, Job: a.Job, Approval: a.ID}); err != nil {
		return err
	}
	return t.move(row, jobctx.Waiting, Event{
		Type: ApprovalRequested, ApprovalID: a.ID, Call: a.Call, Tool: a.Tool, Params: a.Params, Summary: a.Summary,
		Action: jobctx.Ask, Layer: a.Layer, Rule: a.Rule, Reason: a.Reason, Subject: a.Subject, Detail: strings.Join(a.Changed, "; "),
	})
}

func (t tx) withdraw(job string) error {
	asks, err := approvals(t.Where("job = ? AND state || '' = 'pending'", job))
	for i := 0; err == nil && i < len(asks); i++ {
		asks[i].State, asks[i].DecidedAt = Withdrawn, t.now
		err = t.saveApproval(asks[i])
	}
	return err
}

// An Answer is a person's decision on an ask.
type Answer struct {
	// Approve is false for a denial.
	Approve bool
	// Always also makes a standing grant for the call.
	Always bool
	By     string
	Note   string
}

// Decide records the answer to an ask and moves its job on. Of two answers the
// second is refused, with an error that names the first.
func (s *Store) Decide(ctx context.Context, id jobctx.ApprovalID, answer Answer) (Approval, error) {
	a, err := s.Approval(ctx, id)
	if err != nil {
		return a, err
	}
	if answer.Always && answer.Approve && a.GrantKey == "" && a.State == Pending {
		return a, conflict(fmt.Sprintf("no standing grant can answer an ask of the %s layer; approve it without --always", a.Layer))
	}
	var late bool
	err = s.transact(ctx, func(t tx) error {
		job, err := t.job(a.Job) // its lock orders all decisions on the ask
		if err != nil {
			return err
		}
		if a, err = oneApproval(t.DB, a.ID); err != nil {
			return err
		}
		if late = a.State != Pending || !t.now.Before(a.ExpiresAt); late {
			return t.expire(job, &a)
		}
		a.State, a.DecidedBy, a.Note = Denied, answer.By, answer.Note
		if answer.Approve {
			a.State = Approved
		}
		if answer.Approve && answer.Always {
			if err := t.grant(a); err != nil {
				return err
			}
		}
		return t.settle(job, &a)
	})
	if err == nil && late {
		err = conflict(tooLate(a))
	}
	return a, err
}

func tooLate(a Approval) string {
	when := a.DecidedAt.Format(time.RFC3339)
	if a.State == Approved || a.State == Denied {
		return fmt.Sprintf("ask %s was already %s by %s at %s; your answer changed nothing", a.ID, a.State, a.DecidedBy, when)
	}
	if a.State == Expired {
		return fmt.Sprintf("ask %s expired at %s; `remit retry %s` asks again", a.ID, a.ExpiresAt.Format(time.RFC3339), a.Job)
	}
	return fmt.Sprintf("ask %s was withdrawn at %s, because its job was cancelled", a.ID, when)
}

func (t tx) expire(job *jobRow, a *Approval) error {
	if a.State != Pending {
		return nil
	}
	a.State = Expired
	return t.settle(job, a)
}

// settle stores a decided ask. A denied call of a tool's goes back to that tool; a denied step ends the job.
func (t tx) settle(job *jobRow, a *Approval) error {
	a.DecidedAt = t.now
	if err := t.saveApproval(*a); err != nil {
		return err
	}
	decided := Event{Type: ApprovalDecided, ApprovalID: a.ID, Call: a.Call, Tool: a.Tool, Decision: a.State, By: a.DecidedBy, Note: a.Note}
	switch {
	case a.State == Expired:
		return t.end(job, ending{jobctx.Failed, jobctx.ReasonApprovalExpired, "nobody answered the ask about " + string(a.Tool) + " in time"}, decided)
	case a.State == Denied && a.Call.Parent() == "":
		return t.end(job, ending{jobctx.Failed, jobctx.ReasonApprovalDenied, a.Refusal()}, decided)
	}
	return t.requeue(job, 0, decided)
}

// Refusal says who denied the ask, with their note.
func (a Approval) Refusal() string {
	text := a.DecidedBy + " denied the call of " + string(a.Tool)
	if a.Note != "" {
		text += ": " + a.Note
	}
	return text
}

// ExpireAsks fails the jobs whose ask nobody answered in time.
func (s *Store) ExpireAsks(ctx context.Context) error {
	due, err := approvals(s.read.WithContext(ctx).Where("state = 'pending' AND expires_at <= ?", at(s.Now())).Limit(maxRows * 8))
	for i := 0; err == nil && i < len(due); i++ {
		err = s.transact(ctx, func(t tx) error {
			job, err := t.job(due[i].Job)
			if err != nil {
				return err
			}
			a, err := oneApproval(t.DB, due[i].ID)
			if err != nil {
				return err
			}
			return t.expire(job, &a)
		})
	}
	return err
}
