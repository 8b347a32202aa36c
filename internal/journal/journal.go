// Package journal keeps typed values in a call's journal, so that a replay takes the same path.
package journal

import (
	"context"
	"encoding/json"

	"github.com/remit-run/remit/tools"
)

// Remember returns a value from a call's journal or, the first time, finds and records it.
// Whatever steers a tool that resumes must pass through it.
// Find may fill in the rest of the memo, and must not use the gate.
func Remember[T any](
	ctx context.Context, call *tools.Call, kind string, find func(*tools.Memo) (T, error),
) (value T, _ tools.Memo, err error) {
	memo, err := call.Once(ctx, kind, func() (memo tools.Memo, err error) {
		found, err := find(&memo)
		if err == nil {
			memo.Data, err = json.Marshal(found)
		}
		return memo, err
	})
	if err == nil {
		// A first run reads back what it wrote, so that it sees the very bytes that a replay will.
		err = json.Unmarshal(memo.Data, &value)
	}
	return value, memo, err
}
