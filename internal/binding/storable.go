package binding

import (
	"regexp"
	"strings"

	"github.com/remit-run/remit/internal/refusal"
)

const (
	maxSecret     = 64 << 10
	maxSecretName = 200
)

var secretName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Storable refuses a secret whose name or value would not fit an environment variable.
func (s Secret) Storable() error {
	switch {
	case !secretName.MatchString(s.Name) || len(s.Name) > maxSecretName:
		return refusal.Conflictf(
			"%q cannot name a secret: use letters, digits and _, as for an environment variable", s.Name)
	case s.Value == "":
		return refusal.Conflictf("the value for %s is empty: pass it on standard input", s.Name)
	case len(s.Value) > maxSecret || strings.ContainsRune(s.Value, 0):
		return refusal.Conflictf(
			"the value for %s must be text of at most 64 KiB; encode binary data with base64", s.Name)
	}
	return nil
}
