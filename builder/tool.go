package builder

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/remit-run/remit/internal/journal"
	"github.com/remit-run/remit/tools"
)

// toolInstructions tells the model how to make its project a built tool, if it is to be one.
func (b *build) toolInstructions() string {
	if !b.AsTool {
		return ""
	}
	return `

The project is to become a tool that other jobs call. Write remit-tool.yaml at its top, with these keys:
- description: what the tool does, for a model that may call it.
- command: shell text that runs it. It gets its parameters as one JSON object on stdin, and what it prints is the ` +
		`result. It runs in the caller's folder, and finds the project's files, read-only, in $REMIT_TOOL_DIR.
- parameters: a JSON Schema, with type: object.
- example: parameters with which it succeeds in an empty folder. Remit tries it with them.
Folders of dependencies and caches, such as node_modules and target, are not kept.`
}

// manifestComplaint says what is wrong with the project's remit-tool.yaml, if it needs one.
func (b *build) manifestComplaint(ctx context.Context) (string, error) {
	if !b.AsTool {
		return "", nil
	}
	complaint, _, err := journal.Remember(ctx, b.call, "manifest", func(*tools.Memo) (string, error) {
		manifest, err := b.call.ReadManifest(b.call.Workspace())
		if err == nil && manifest.Example == nil && needsParameters(manifest.Parameters) {
			err = errors.New("remit-tool.yaml has required parameters, and no example")
		}
		if err != nil {
			return fmt.Sprintf("The project cannot be a tool yet: %v", err), nil
		}
		return "", nil
	})
	return complaint, err
}

func needsParameters(schema json.RawMessage) bool {
	var object struct{ Required []string }
	_ = json.Unmarshal(schema, &object) // the manifest is valid
	return len(object.Required) > 0
}
