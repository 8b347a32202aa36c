package snapshot

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/tools/internal/realpath"
)

const (
	// maxTexts bounds the text that one snapshot holds.
	maxTexts = 4 << 20
	// copyGrace is how long a copy outlasts its ask, since an approved job may wait for a worker.
	copyGrace = 7 * 24 * time.Hour
)

// Copies is a private folder that holds the masked text of what asks were bound to, by digest, so that
// a repeated ask can show a diff. They are not in the database, where every reader of asks would get them.
type Copies string

var digestName = regexp.MustCompile(`^[0-9a-f]+$`)

func (c Copies) read(digest string) (text string, ok bool) {
	if !digestName.MatchString(digest) {
		return "", false
	}
	data, err := os.ReadFile(filepath.Join(string(c), digest))
	return string(data), err == nil
}

// Keep stores a snapshot's texts for an ask that expires at a time, and removes those that no ask needs any more.
// A copy's modification time says when that is.
func (c Copies) Keep(snapshot Snapshot, now, expires time.Time) error {
	if len(snapshot.texts) == 0 {
		return nil
	}
	if err := os.MkdirAll(string(c), 0o700); err != nil {
		return err
	}
	var failed error
	until := expires.Add(copyGrace)
	for name, text := range snapshot.texts {
		path := filepath.Join(string(c), snapshot.State[name])
		info, err := os.Stat(path)
		if err != nil {
			failed = errors.Join(failed, os.WriteFile(path, []byte(text), 0o600))
		}
		if err != nil || info.ModTime().Before(until) {
			failed = errors.Join(failed, os.Chtimes(path, until, until))
		}
	}
	entries, err := os.ReadDir(string(c))
	for _, entry := range entries {
		// The hour spares a copy that another job has written, and not yet dated.
		if info, err := entry.Info(); err == nil && info.ModTime().Before(now.Add(-time.Hour)) {
			failed = errors.Join(failed, os.RemoveAll(filepath.Join(string(c), entry.Name())))
		}
	}
	return errors.Join(failed, err)
}

// credentialFile matches the usual names of files that hold keys and passwords.
var credentialFile = regexp.MustCompile(`(?i)^(\.env\b.*|.*\.(env|pem|key|tfvars)|id_\w+|` +
	`\.(netrc|npmrc|pypirc|pgpass|my\.cnf)|(secrets?|credentials)(\.\w+)?)$`)

// fileText returns the content of a small text file that does not seem to hold credentials.
func fileText(path string) (text string, ok bool) {
	name := filepath.Base(path)
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > MaxDiff {
		return "", false
	}
	if credentialFile.MatchString(name) || mask.Credential(name) {
		return "", false
	}
	data, _, err := realpath.Read(path, MaxDiff+1)
	isText := len(data) <= MaxDiff && utf8.Valid(data) && !bytes.Contains(data, []byte{0})
	return string(data), err == nil && isText && !strings.Contains(string(data), "PRIVATE KEY-----")
}

// credentialSetting finds the value of a git setting that may be a credential.
var credentialSetting = regexp.MustCompile(`(?im)^([^=\n]*(?:header|token|pass|secret|credential)[^=\n]*=).*$`)
