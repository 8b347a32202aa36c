package service

import (
	"context"

	"github.com/remit-run/remit/internal/resource"
)

// Secrets lists the stored secrets by name. No operation returns a value.
func (s *Service) Secrets(ctx context.Context, by Caller) ([]resource.Secret, error) {
	return perform(ctx, s, request{by, ReadSecrets, ""}, s.store.Secrets)
}

// SetSecret stores a secret, encrypted.
func (s *Service) SetSecret(ctx context.Context, by Caller, name, value string) (resource.Secret, error) {
	return perform(ctx, s, request{by, SetSecret, name}, func(ctx context.Context) (resource.Secret, error) {
		return resource.Secret{Name: name, UpdatedAt: s.Now()}, s.store.SetSecret(ctx, name, value)
	})
}

// DeleteSecret removes a secret.
func (s *Service) DeleteSecret(ctx context.Context, by Caller, name string) error {
	return s.change(ctx, request{by, DeleteSecret, name}, func(ctx context.Context) error {
		return s.store.DeleteSecret(ctx, name)
	})
}
