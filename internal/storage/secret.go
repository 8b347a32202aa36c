package storage

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/remit-run/remit/internal/binding"
	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
)

// secretsFresh is how long values are cached for masking. A step that uses a secret reads it anew.
const secretsFresh = time.Second

type secretRow struct {
	Name       string
	Sealed     []byte
	Hosts      string
	KnownHosts string
	UpdatedAt  millis `gorm:"autoUpdateTime:false"`
}

func (secretRow) TableName() string { return "secrets" }

// label is what the value is sealed under. It holds the binding, so that whoever changes that in the database
// makes the value unreadable, and a release that knows no bindings cannot hand it to a command.
func (r secretRow) label() string {
	if r.binding().Plain() {
		return secretLabel + r.Name
	}
	return secretLabel + r.Name + "\n" + r.Hosts + "\n" + r.KnownHosts
}

func (r secretRow) binding() binding.Binding {
	b := binding.Binding{SSH: r.KnownHosts != "", KnownHosts: r.KnownHosts}
	if r.Hosts != "" {
		b.Hosts = strings.Fields(r.Hosts)
	}
	return b
}

type secretCache struct {
	mu     sync.Mutex
	read   time.Time
	values []string
	masker *mask.Masker
}

// SetSecret stores a secret, encrypted.
func (s *Store) SetSecret(ctx context.Context, name, value string) error {
	return s.PutSecret(ctx, binding.Secret{Name: name, Value: value})
}

// PutSecret stores a secret with its binding, which has been checked. A plain secret cannot replace a bound one.
func (s *Store) PutSecret(ctx context.Context, secret binding.Secret) error {
	name := secret.Name
	if err := secret.Storable(); err != nil {
		return err
	}
	defer s.forgetSecrets()
	return s.transact(ctx, func(t tx) error {
		if err := s.refuseRotated(t.DB); err != nil {
			return err
		}
		var bound int64
		err := t.Model(&secretRow{}).Where("name = ? AND (hosts <> '' OR known_hosts <> '')", name).Count(&bound).Error
		if err != nil {
			return err
		}
		if bound > 0 && secret.Plain() {
			return refusal.Conflictf("commands cannot read %s now, and they could read this value: "+
				"give --host or --ssh again, or run `remit secret delete %[1]s` first", name)
		}
		row := secretRow{
			Name: name, Hosts: strings.Join(secret.Hosts, " "), KnownHosts: secret.KnownHosts, UpdatedAt: at(t.now),
		}
		row.Sealed = s.vault.Seal(row.label(), []byte(secret.Value))
		return t.upsert(&row, []string{"name"}, "sealed", "hosts", "known_hosts", "updated_at")
	})
}

// DeleteSecret removes a secret.
func (s *Store) DeleteSecret(ctx context.Context, name string) error {
	defer s.forgetSecrets()
	return s.transact(ctx, func(t tx) error {
		return requireRow(t.Delete(&secretRow{}, "name = ?", storable(name)),
			refusal.NotFoundf("there is no secret %q; `remit secret list` lists them", name))
	})
}

// Secrets lists the stored secrets by name.
func (s *Store) Secrets(ctx context.Context) ([]resource.Secret, error) {
	return findAll(s.reader(ctx).Omit("sealed").Order("name"), "list secrets", func(row secretRow) resource.Secret {
		bound := row.binding()
		return resource.Secret{Name: row.Name, UpdatedAt: row.UpdatedAt.time(), Hosts: bound.Hosts, SSH: bound.SSH}
	})
}

// SecretValue returns a plain secret's value. It waits out a database outage until ctx ends.
func (s *Store) SecretValue(ctx context.Context, name string) (string, error) {
	secret, err := s.Secret(ctx, name)
	if err == nil && !secret.Plain() {
		return "", refusal.Conflictf(
			"the secret %s is bound to hosts, so it has no other use; store a separate secret for this", name)
	}
	return secret.Value, err
}

// Secret returns a stored secret with its binding. It waits out a database outage until ctx ends.
func (s *Store) Secret(ctx context.Context, name string) (binding.Secret, error) {
	var rows []secretRow
	err := persist(ctx, func() error { return s.reader(ctx).Where("name = ?", name).Find(&rows).Error })
	if err != nil {
		return binding.Secret{}, fmt.Errorf("read secret %s: %w", name, err)
	}
	if len(rows) == 0 {
		return binding.Secret{}, refusal.NotFoundf(
			"the secret %s is not set; run `remit secret set %[1]s`, or give the worker REMIT_SECRET_%[1]s", name)
	}
	value, err := s.vault.Open(rows[0].label(), rows[0].Sealed)
	if err != nil {
		return binding.Secret{}, fmt.Errorf("read secret %s: %w", name, err)
	}
	return binding.Secret{Name: name, Value: string(value), Binding: rows[0].binding()}, nil
}

// SecretValues returns the values of the stored secrets that this key opens, sorted, to be masked.
func (s *Store) SecretValues(ctx context.Context) (values []string, err error) {
	err = persist(ctx, func() error {
		values, _, err = s.cachedSecrets(ctx)
		return err
	})
	return values, err
}

func (s *Store) masker(ctx context.Context) (*mask.Masker, error) {
	_, masker, err := s.cachedSecrets(ctx)
	return masker, err
}

func (s *Store) cachedSecrets(ctx context.Context) ([]string, *mask.Masker, error) {
	c := &s.secrets
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) < secretsFresh {
		return c.values, c.masker, nil
	}
	if err := s.refuseRotated(s.reader(ctx)); err != nil { // whoever seals anything has come by here first
		return nil, nil, err
	}
	var rows []secretRow
	if err := s.reader(ctx).Find(&rows).Error; err != nil {
		return nil, nil, wrap("read secrets", err)
	}
	values := map[string]bool{}
	for _, row := range rows {
		if value, err := s.vault.Open(row.label(), row.Sealed); err == nil {
			values[string(value)] = true
		}
	}
	c.read, c.values = time.Now(), slices.Sorted(maps.Keys(values))
	c.masker = (*mask.Masker)(nil).With(c.values...)
	return c.values, c.masker, nil
}

func (s *Store) forgetSecrets() {
	s.secrets.mu.Lock()
	defer s.secrets.mu.Unlock()
	s.secrets.read = time.Time{}
}

// UnopenedSecrets returns the names of the stored secrets that this store's key does not open, and
// how many there are in all.
func (s *Store) UnopenedSecrets(ctx context.Context) (names []string, stored int, _ error) {
	var rows []secretRow
	if err := s.reader(ctx).Order("name").Find(&rows).Error; err != nil {
		return nil, 0, wrap("read secrets", err)
	}
	for _, row := range rows {
		if _, err := s.vault.Open(row.label(), row.Sealed); err != nil {
			names = append(names, row.Name)
		}
	}
	return names, len(rows), nil
}
