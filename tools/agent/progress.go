package agent

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// progress notices a model that goes round in circles. The zero value has seen nothing.
type progress struct {
	seen   map[[sha256.Size]byte]bool
	streak map[[sha256.Size]byte]int // since anything new last happened
}

// note takes in a call and its result, and returns how often that pair has come since the last new one.
// Running the same tests after each of three different edits is thus no repeat.
func (p *progress) note(name string, params json.RawMessage, result string) int {
	var canonical any
	if json.Unmarshal(params, &canonical) == nil {
		params, _ = json.Marshal(canonical) // it was JSON a moment ago
	}
	pair := sha256.Sum256(fmt.Appendf(nil, "%q %s %q", name, params, result))
	if p.seen == nil {
		p.seen = map[[sha256.Size]byte]bool{}
	}
	if !p.seen[pair] {
		p.seen[pair], p.streak = true, map[[sha256.Size]byte]int{}
	}
	p.streak[pair]++
	return p.streak[pair]
}
