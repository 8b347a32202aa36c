package resource

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"path/filepath"
)

// A Location says where an installation keeps its files on this machine.
type Location struct {
	// Installation identifies the database, and Machine the data folder.
	Installation, Machine string
	// Data is the data folder's real path.
	Data string
	// Private lists what no job may reach: the data folder, and a SQLite database kept elsewhere.
	Private []string
}

// Scratches returns the folder that holds jobs' scratch folders, each under its job's id.
func (l Location) Scratches() string { return filepath.Join(l.Data, "scratch", l.Installation) }

// Caches returns the folder that holds routines' home folders.
func (l Location) Caches() string { return filepath.Join(l.Data, "cache") }

// Home returns the home folder of a routine's sandboxed commands. Files that only share a name do not share it.
func (l Location) Home(routine, file string) string {
	digest := sha256.New()
	lines := json.NewEncoder(digest)
	_, _ = lines.Encode(routine), lines.Encode(file) // a hash takes every write
	return filepath.Join(l.Caches(), hex.EncodeToString(digest.Sum(nil))[:20])
}
