package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
)

// Trigger queues a job of a stored routine.
func (s *Service) Trigger(ctx context.Context, by Caller, name string, t resource.Trigger) (jobctx.Job, error) {
	return onRoutine(ctx, s, request{by, Trigger, name}, func(ctx context.Context) (jobctx.Job, error) {
		req := scheduler.Request{Inputs: t.Inputs, Key: t.Key, Limit: t.Limit, Webhook: by.Via == ViaWebhook}
		if len(t.Overrides) > 0 || t.Limit != nil {
			if err := s.narrow(ctx, name, &req, t.Overrides); err != nil {
				return jobctx.Job{}, err
			}
		}
		return s.scheduler.Trigger(ctx, name, req)
	})
}

// TriggerBatch queues a job for each set of inputs, all or none.
func (s *Service) TriggerBatch(
	ctx context.Context, by Caller, name string, inputs []jobctx.Vars,
) ([]jobctx.Job, error) {
	return onRoutine(ctx, s, request{by, Trigger, name}, func(ctx context.Context) ([]jobctx.Job, error) {
		return s.scheduler.TriggerBatch(ctx, name, inputs)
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
