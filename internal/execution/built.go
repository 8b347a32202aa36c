package execution

import (
	"context"
	"math"

	"github.com/remit-run/remit/internal/resource"
)

// CurrentTools is the version of the built tools that a job would get if it were made now.
const CurrentTools int64 = math.MaxInt64

// A ToolLister tells which built tools there are.
type ToolLister interface {
	// BuiltTools returns them as they were at a version.
	BuiltTools(ctx context.Context, version int64) ([]resource.BuiltTool, error)
}

// ToolStore keeps the built tools' files, and takes new ones.
type ToolStore interface {
	ToolArchive(ctx context.Context, version int64) ([]byte, error)
	AddTool(ctx context.Context, tool resource.BuiltTool, archive []byte, replace bool) (resource.BuiltTool, error)
}
