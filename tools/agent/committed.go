package agent

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"strings"
)

// noteCommitted records how the latest commit has each protected file.
func (l *loop) noteCommitted(ctx context.Context, files []protectedFile) {
	committed := l.call.Committed(ctx)
	for i := range files {
		files[i].Committed = committed[files[i].Name]
	}
}

// committedChanges returns a line that names the protected files which a new commit has changed, or nothing.
// Putting back the working tree does not undo that, and a later step would push it.
func (l *loop) committedChanges(ctx context.Context) string {
	if len(l.protected) == 0 {
		return ""
	}
	committed := l.call.Committed(ctx)
	var names []string
	for _, file := range l.protected {
		// The model may commit what a person had left uncommitted.
		if now := committed[file.Name]; committed != nil && now != file.Committed && !file.hasID(now) {
			names = append(names, file.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "The latest commit has protected files changed or removed: " + strings.Join(names, ", ")
}

// hasID reports whether git would give the file's content an id, with either of its hashes.
func (f protectedFile) hasID(id string) bool {
	object := append(fmt.Appendf(nil, "blob %d\x00", len(f.Data)), f.Data...)
	return id == fmt.Sprintf("%x", sha1.Sum(object)) || id == fmt.Sprintf("%x", sha256.Sum256(object))
}
