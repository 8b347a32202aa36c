package execution

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/remit-run/remit/jobctx"
)

// Anchored refuses a relative path in the scopes of a job or a worker. Only a limit's start at the workspace.
func Anchored(c *jobctx.Context) error {
	if c == nil {
		return nil
	}
	for _, path := range slices.Concat(c.Read, c.Write, c.Sockets) {
		if path != jobctx.Everything && !filepath.IsAbs(path) {
			return fmt.Errorf("the scope %q is relative: give an absolute path", path)
		}
	}
	return nil
}
