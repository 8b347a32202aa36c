package tools

import (
	"os"
	"path/filepath"

	"github.com/remit-run/remit/jobctx"
)

// tempNameLength keeps a temporary folder's path short, because programs put unix sockets in it.
const tempNameLength = 12

// stepTemp returns the temporary folder that all commands within a step's call share.
// It lies among the caches, so that one which a crash leaves behind is pruned with them.
func (s *session) stepTemp(step jobctx.Position) string {
	return filepath.Join(s.host.location.Caches(), "tmp-"+digestOf(s.job.ID, step)[:tempNameLength])
}

// removeStepTemp removes the folder of a step's call that has ended.
func (c *Call) removeStepTemp() {
	if c.decision.within == "" && c.decision.tool.subTools != nil {
		_ = os.RemoveAll(c.session.stepTemp(c.pos)) // what is left is pruned
	}
	if c.decision.tool.needs != nil {
		_ = os.RemoveAll(c.programHome())
	}
}
