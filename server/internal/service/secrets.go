package service

import (
	"context"
	"errors"
	"time"

	"github.com/remit-run/remit/internal/binding"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
)

// Secrets lists the stored secrets by name. No operation returns a value.
func (s *Service) Secrets(ctx context.Context, by Caller) ([]resource.Secret, error) {
	return perform(ctx, s, request{by, ReadSecrets, ""}, s.store.Secrets)
}

// SetSecret stores a secret, encrypted.
func (s *Service) SetSecret(ctx context.Context, by Caller, secret binding.Secret) (resource.Secret, error) {
	return perform(ctx, s, request{by, SetSecret, secret.Name}, func(ctx context.Context) (resource.Secret, error) {
		secret, err := secret.Checked()
		if err != nil {
			return resource.Secret{}, refusal.Invalidf("%v", err)
		}
		stored := resource.Secret{Name: secret.Name, UpdatedAt: s.Now(), Hosts: secret.Hosts, SSH: secret.SSH}
		return stored, s.store.PutSecret(ctx, secret)
	})
}

// DeleteSecret removes a secret.
func (s *Service) DeleteSecret(ctx context.Context, by Caller, name string) error {
	return s.change(ctx, request{by, DeleteSecret, name}, func(ctx context.Context) error {
		return s.store.DeleteSecret(ctx, name)
	})
}

// RotateKey seals everything under a new key, and reports whether that replaced the data folder's key file.
// A server could not go on afterwards, so only the local command line may ask for it.
func (s *Service) RotateKey(ctx context.Context, by Caller, key string) (replacedFile bool, _ error) {
	return perform(ctx, s, request{by, RotateKey, "key"}, func(ctx context.Context) (bool, error) {
		if by.Via != ViaCommandLine {
			return false, refusal.Forbiddenf(
				"the key is rotated with every server stopped; run this there, without --server")
		}
		// A worker that was killed counts as live until its lease runs out.
		deadline := time.Now().Add(storage.LeaseTime + time.Second)
		for {
			replacedFile, err := s.store.RotateKey(ctx, key)
			if !errors.Is(err, storage.ErrWorkersLive) || time.Now().After(deadline) {
				return replacedFile, err
			}
			time.Sleep(time.Second)
		}
	})
}
