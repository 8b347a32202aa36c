package storage

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"gorm.io/gorm"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/storage/internal/vault"
)

const (
	keyFile = "key"
	// nextKeyFile holds a new key while its rotation is under way. The database says whether that was committed.
	nextKeyFile   = "key.next"
	keyCheckLabel = "key check"
)

// errKeyRotated stops a process that would go on sealing values under the old key.
var errKeyRotated = errors.New("the key was rotated after this process started; start it again, with the new key")

// sealedField finds what is sealed in an envelope or an event. A user's own field of that name opens under no label.
var sealedField = regexp.MustCompile(`"sealed":"[A-Za-z0-9+/=]+"`)

// RotateKey seals everything under a new key, in one transaction. If the key in use is the data folder's,
// that file is replaced too. Afterwards the store is good only for closing.
func (s *Store) RotateKey(ctx context.Context, key string) (replacedFile bool, _ error) {
	key = strings.TrimSpace(key)
	next, err := vault.New(key)
	if err != nil {
		return false, refusal.Invalidf("%v", err)
	}
	if s.keyInFile {
		if err := s.writeNextKey(key); err != nil {
			return false, err
		}
	}
	// There is no telling how much there is to do, so the usual limit on a transaction's time does not apply.
	err = awaitLock(ctx, func() error {
		return s.inTransaction(ctx, new(false), func(t tx) error { return rotation{t, next}.run() })
	})
	if s.keyInFile { // after an error too, which may only be the loss of the answer to a commit
		err = errors.Join(err, s.settleKey(ctx))
	}
	return s.keyInFile, err
}

func (s *Store) writeNextKey(key string) error {
	path := filepath.Join(s.data, nextKeyFile)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := readOrMake(path, key); err != nil {
		return err
	}
	dir, err := os.Open(s.data)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close()) // the file must outlast a power cut if the commit does
}

// settleKey reads which rotation the database is at. If the data folder has the new key of one that was
// committed, that key takes the place of the old.
func (s *Store) settleKey(ctx context.Context) (err error) {
	if s.keyCheck, err = readKeyCheck(s.reader(ctx)); err != nil {
		return err
	}
	path := filepath.Join(s.data, nextKeyFile)
	text, err := os.ReadFile(path)
	if !s.keyInFile || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	next, err := vault.New(strings.TrimSpace(string(text)))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	check, _ := base64.StdEncoding.DecodeString(s.keyCheck) // what is damaged opens under no key
	if _, err := next.Open(keyCheckLabel, check); err != nil {
		return nil // it was not committed, or is not yet
	}
	s.vault = next
	if err := os.Rename(path, filepath.Join(s.data, keyFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil // another process was first
}

func readKeyCheck(db *gorm.DB) (string, error) {
	return raw[string](db, "SELECT key_check FROM installation")
}

// refuseRotated returns an error if the key has been rotated since the store was opened.
func (s *Store) refuseRotated(db *gorm.DB) error {
	check, err := readKeyCheck(db)
	if err == nil && check != s.keyCheck {
		return errKeyRotated
	}
	return err
}

// A rotation moves everything from the store's key to another.
type rotation struct {
	tx
	next *vault.Vault
}

func (r rotation) run() error {
	if r.store.dialect.postgres {
		err := r.Exec("LOCK TABLE installation, secrets, routines, jobs, journal IN EXCLUSIVE MODE").Error
		if err != nil {
			return err
		}
	}
	for _, step := range []func() error{r.refuseBusy, r.secrets, r.routines, r.envelopes, r.journals} {
		if err := step(); err != nil {
			return err
		}
	}
	check := base64.StdEncoding.EncodeToString(r.next.Seal(keyCheckLabel, nil))
	return r.Exec("UPDATE installation SET key_check = ?", check).Error
}

// ErrWorkersLive refuses a rotation, because a worker would go on sealing its journals under the old key.
var ErrWorkersLive = refusal.Conflictf("a worker is running; stop every `remit serve`, `worker` and `run` first")

func (r rotation) refuseBusy() error {
	var live int64
	if err := r.Table("workers").Where(r.store.isAlive()).Count(&live).Error; err != nil {
		return err
	}
	if live > 0 {
		return ErrWorkersLive
	}
	return r.store.refuseRotated(r.DB)
}

func (r rotation) reseal(label string, sealed []byte) ([]byte, error) {
	plain, err := r.store.vault.Open(label, sealed)
	return r.next.Seal(label, plain), err
}

func (r rotation) secrets() error {
	var rows []secretRow
	if err := r.Find(&rows).Error; err != nil {
		return err
	}
	for _, row := range rows {
		sealed, err := r.reseal(row.label(), row.Sealed)
		if err != nil {
			return refusal.Conflictf("nothing was changed, because of the secret %s: %v; or delete it",
				row.Name, err)
		}
		if err := r.Exec("UPDATE secrets SET sealed = ? WHERE name = ?", blob(sealed), row.Name).Error; err != nil {
			return err
		}
	}
	return nil
}

func (r rotation) routines() error {
	var rows []routineRow
	if err := r.Select("name", "sealed").Where("length(sealed) > 0").Find(&rows).Error; err != nil {
		return err
	}
	for _, row := range rows {
		sealed, err := r.reseal(workLabel, row.Sealed)
		if err != nil {
			return refusal.Conflictf("nothing was changed, because of the routine %q: %v; or delete it",
				row.Name, err)
		}
		if err := r.Exec("UPDATE routines SET sealed = ? WHERE name = ?", blob(sealed), row.Name).Error; err != nil {
			return err
		}
	}
	return nil
}

// resealFields returns JSON with each of its sealed fields under the new key.
func (r rotation) resealFields(label string, doc []byte) []byte {
	const start = `"sealed":"`
	return sealedField.ReplaceAllFunc(doc, func(field []byte) []byte {
		sealed, err := base64.StdEncoding.AppendDecode(nil, field[len(start):len(field)-1])
		if err == nil {
			sealed, err = r.reseal(label, sealed)
		}
		if err != nil {
			return field
		}
		return append(base64.StdEncoding.AppendEncode([]byte(start), sealed), '"')
	})
}

// hasSealed returns the condition that a column of JSON has a sealed field.
func (r rotation) hasSealed(column string) string {
	if r.store.dialect.postgres {
		return `position('"sealed":"'::bytea IN ` + column + `) > 0`
	}
	return `instr(` + column + `, CAST('"sealed":"' AS BLOB)) > 0`
}

// envelopes gives each job a new digest, so an old envelope in Redis is dropped, and the reconciler sends the new one.
func (r rotation) envelopes() error {
	for after := ""; ; {
		var rows []jobRow
		err := r.Select("id", "envelope").Where("id > ?", after).Where(r.hasSealed("envelope")).
			Order("id").Limit(maxRows).Find(&rows).Error
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			envelope := r.resealFields(workLabel, row.Envelope)
			digest := sha256.Sum256(envelope)
			err := r.Exec("UPDATE jobs SET envelope = ?, digest = ? WHERE id = ?",
				blob(envelope), blob(digest[:]), row.ID).Error
			if err != nil {
				return err
			}
			after = row.ID
		}
	}
}

func (r rotation) journals() error {
	for after := (journalRow{}); ; {
		var rows []journalRow
		err := r.Where("(job, seq, part) > (?, ?, ?)", after.Job, after.Seq, after.Part).Where(r.hasSealed("body")).
			Order("job, seq, part").Limit(maxRows).Find(&rows).Error
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			const update = "UPDATE journal SET body = ? WHERE job = ? AND seq = ? AND part = ?"
			body := r.resealFields(journalLabel, row.Body)
			if err := r.Exec(update, blob(body), row.Job, row.Seq, row.Part).Error; err != nil {
				return err
			}
			after = row
		}
	}
}
