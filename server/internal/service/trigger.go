package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
)

// Trigger queues a job of a stored routine.
func (s *Service) Trigger(ctx context.Context, by Caller, name string, t resource.Trigger) (jobctx.Job, error) {
	return onRoutine(ctx, s, request{by, Trigger, name}, func(ctx context.Context) (jobctx.Job, error) {
		req := scheduler.Request{Inputs: t.Inputs, Key: t.Key, Limit: t.Limit, Reach: by.Routines}
		req.Webhook = by.Via == ViaWebhook
		if req.Webhook {
			if wanted, err := s.webhookWants(ctx, name, t.Inputs); !wanted {
				return jobctx.Job{State: jobctx.Skipped}, err
			}
		}
		if len(t.Overrides) > 0 || t.Limit != nil {
			if err := s.narrow(ctx, name, &req, t.Overrides); err != nil {
				return jobctx.Job{}, err
			}
		}
		return s.scheduler.Trigger(ctx, name, req)
	})
}

// webhookWants evaluates the `when` of a routine's webhook for one request.
func (s *Service) webhookWants(ctx context.Context, name string, given jobctx.Vars) (bool, error) {
	r, err := s.store.Routine(ctx, name)
	if err != nil || r.Webhook == nil || r.Webhook.When == "" {
		return err == nil, err
	}
	wanted, err := template.Holds(r.Webhook.When, func(ref template.Ref) (template.Value, error) {
		if value, ok := given[ref.Name]; ok {
			return value, nil
		}
		return r.Inputs[ref.Name], nil
	})
	if err != nil { // its words may quote the routine, which is not for the sender's log
		s.Log.Warn("a webhook's `when` has no value for a request", "routine", name, "error", err)
		return false, refusal.Invalidf("the webhook's `when` has no value for this request, so no job was started; " +
			"the server's log says why")
	}
	return wanted, nil
}

// Backfill queues a job for each past slot of some days that has neither succeeded nor is under way.
func (s *Service) Backfill(
	ctx context.Context, by Caller, name string, days resource.BackfillRequest,
) (resource.Backfill, error) {
	return onRoutine(ctx, s, request{by, Backfill, name}, func(ctx context.Context) (resource.Backfill, error) {
		return s.scheduler.Backfill(ctx, name, days.From, days.To,
			scheduler.Request{Inputs: days.Inputs, Reach: by.Routines})
	})
}

// TriggerBatch queues a job for each set of inputs, all or none.
func (s *Service) TriggerBatch(
	ctx context.Context, by Caller, name string, inputs []jobctx.Vars,
) ([]jobctx.Job, error) {
	return onRoutine(ctx, s, request{by, Trigger, name}, func(ctx context.Context) ([]jobctx.Job, error) {
		requests := make([]scheduler.Request, len(inputs))
		for i := range inputs {
			requests[i] = scheduler.Request{Inputs: inputs[i], Reach: by.Routines}
		}
		return s.scheduler.TriggerEach(ctx, name, requests)
	})
}

// Submit queues a job of a routine that is not stored.
func (s *Service) Submit(ctx context.Context, by Caller, r jobctx.Routine, key string) (jobctx.Job, error) {
	return perform(ctx, s, request{by, Submit, r.Name}, func(ctx context.Context) (jobctx.Job, error) {
		if err := confine(by, &r); err != nil {
			return jobctx.Job{}, err
		}
		return s.scheduler.Submit(ctx, r, scheduler.Request{Key: key})
	})
}

// WebhookSender returns the caller for a request that is signed with the secret of a routine's webhook.
// It may trigger that routine. If there is no such webhook, or signed is false for its secret, ok is false.
func (s *Service) WebhookSender(
	ctx context.Context, name string, signed func(secret string) bool,
) (_ Caller, ok bool, _ error) {
	r, err := routines.Find(ctx, s.store, name)
	if errors.Is(err, refusal.ErrNotFound) || err == nil && r.Webhook == nil {
		return Caller{}, false, nil
	}
	if err != nil {
		return Caller{}, false, err
	}
	secret := s.Options.Secrets[r.Webhook.Secret]
	if secret == "" {
		secret, err = s.store.SecretValue(ctx, r.Webhook.Secret)
	}
	if errors.Is(err, refusal.ErrNotFound) {
		s.Log.Warn("a webhook was refused", "routine", name, "error", err)
		return Caller{}, false, nil
	}
	if err != nil {
		return Caller{}, false, err
	}
	if !signed(secret) {
		s.recordStranger(ctx, ViaWebhook, fmt.Errorf("a webhook of %q has a wrong signature", name))
		return Caller{}, false, nil
	}
	by := Caller{resource.Credential{Name: name, Scopes: []resource.Scope{write}}, ViaWebhook}
	return by, true, s.Admit(by)
}
