package tools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/remit-run/remit/internal/artifact"
	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/sandbox"
)

// A Manifest says what a built tool does, and how it is run.
type Manifest = resource.Manifest

// toolLayer names the limit in a built tool's manifest.
const toolLayer jobctx.LayerName = "tool"

// builtTools makes tools of the stored ones. It keeps the latest version that a job had, since the next has it too.
type builtTools struct {
	store execution.ToolLister
	last  atomic.Pointer[builtVersion]
}

type builtVersion struct {
	number int64
	tools  []Tool
}

// OfferBuilt gives jobs the built tools of a store.
func (h *host) OfferBuilt(store execution.ToolLister) { h.built.store = store }

func (b *builtTools) asOf(ctx context.Context, version int64) ([]Tool, error) {
	if last := b.last.Load(); last != nil && last.number == version && version != execution.CurrentTools {
		return last.tools, nil
	}
	if b.store == nil {
		return nil, nil
	}
	stored, err := b.store.BuiltTools(ctx, version)
	if err != nil {
		return nil, err
	}
	made := &builtVersion{number: version}
	for _, s := range stored {
		fetch := func(ctx context.Context, c *Call) ([]byte, error) {
			return c.session.claim.Tools.ToolArchive(ctx, s.Version)
		}
		if t, err := newBuilt(s, fetch); err == nil { // its schema was checked when it was stored
			made.tools = append(made.tools, t)
		}
	}
	b.last.Store(made)
	return made.tools, nil
}

// Built returns the tool built.NAME for a manifest and an artifact that are not stored, so that it can be tried.
func Built(name string, m Manifest, archive []byte) (Tool, error) {
	return newBuilt(resource.BuiltTool{Name: name, Manifest: m, Digest: m.DigestWith(archive)},
		func(context.Context, *Call) ([]byte, error) { return archive, nil })
}

func newBuilt(stored resource.BuiltTool, fetch func(context.Context, *Call) ([]byte, error)) (Tool, error) {
	var schema jsonschema.Schema
	if err := json.Unmarshal(stored.Parameters, &schema); err != nil {
		return Tool{}, err
	}
	t, err := New(Definition[json.RawMessage]{
		Name: stored.ToolName(), Description: stored.Description, Schema: &schema, Timeout: JobTimeout,
		Prepare: func(site Site, _ json.RawMessage) (intent Intent, _ error) {
			if intent.Shell = true; site.ByModel {
				intent.Timeout = modelsToolTimeout
			}
			return intent, nil
		},
		Run: func(ctx context.Context, c *Call, params json.RawMessage) (string, error) {
			archive, err := fetch(ctx, c)
			if err != nil {
				return "", err
			}
			if stored.DigestWith(archive) != stored.Digest {
				return "", fmt.Errorf("what is stored of %s does not match its digest, so it did not run; "+
					"add it again with `remit tool add --replace`", stored.ToolName())
			}
			return c.runBuilt(ctx, stored.Command, archive, params)
		},
	})
	t.runs = []string{"shell: " + stored.Command, "with the files whose digest is " + stored.Digest}
	t.limit = new(*cmp.Or(stored.Approval, &jobctx.Context{}))
	t.limit.Exec = jobctx.ExecSandbox
	return t, err
}

// modelsToolTimeout is that of a model's shell commands.
const modelsToolTimeout = 10 * time.Minute

// ownBounds returns the limit that a tool puts on its own calls, if any.
func (t *Tool) ownBounds() []bound {
	if t == nil || t.limit == nil {
		return nil
	}
	return []bound{{name: toolLayer, context: t.limit, own: t.info.Name}}
}

// runBuilt unpacks a tool's files afresh, so that nothing which an earlier call did to them can matter, and runs it.
func (c *Call) runBuilt(ctx context.Context, command string, archive []byte, params json.RawMessage) (string, error) {
	files, err := artifact.Open(archive)
	if err != nil {
		return "", err
	}
	dir := c.session.stepTemp(c.pos + " tool")
	defer func() { _ = os.RemoveAll(dir) }() // what is left is pruned
	if err := files.Extract(dir, true); err != nil {
		return "", fmt.Errorf("unpack the tool: %w", err)
	}
	var stdout streamCollector
	status, err := c.exec(ctx, command, bytes.NewReader(params), func(cmd *sandbox.Command) {
		cmd.Read, cmd.Own = append(cmd.Read, dir), append(cmd.Own, dir)
		cmd.Env = append(cmd.Env, "REMIT_TOOL_DIR="+dir)
		cmd.Output, cmd.Errors = &stdout, cmp.Or(cmd.Errors, cmd.Output)
	})
	result := stdout.Stream()
	switch {
	case err == nil && status != 0:
		err = fmt.Errorf("exit status %d", status)
	case err == nil && result.Unfit != "":
		err = fmt.Errorf("its stdout cannot be the result: %s", result.Unfit)
	case err == nil:
		c.output().forget()
		return result.Text, nil
	}
	_, _ = fmt.Fprint(c, result.Text) // a failure's result is all that it wrote
	return "", err
}

// A streamCollector is a writer for a StreamBuffer.
type streamCollector struct{ execution.StreamBuffer }

func (s *streamCollector) Write(p []byte) (int, error) {
	s.Add(execution.Stream{Text: string(p)})
	return len(p), nil
}
