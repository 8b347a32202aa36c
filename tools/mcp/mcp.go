// Package mcp makes tools of those that MCP servers offer, over stdio or streamable HTTP.
//
// A server is the worker's own program and runs outside the sandbox. Each of its
// tools always needs approval, whatever it says of itself, and its results are untrusted.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// A Server is either a program to start or a URL to call.
type Server struct {
	Name string
	// Command is the program and its arguments. It runs in Dir, with Env added to a clean environment.
	Command []string
	Dir     string
	Env     map[string]string

	// URL is used if there is no Command. Headers go with each request to it.
	URL     string
	Headers map[string]string
}

// Secrets returns the values of the server's headers and variables that are named like credentials.
// They belong in the Masked of a worker's policy.
func (s Server) Secrets() (values []string) {
	for _, vars := range []map[string]string{s.Env, s.Headers} {
		for name, value := range vars {
			if words := strings.Fields(value); mask.Credential(name) && len(words) > 0 {
				values = append(values, value, words[len(words)-1]) // the last word of "Bearer X" can turn up alone
			}
		}
	}
	return values
}

// A Set is a worker's servers. It is safe for concurrent use.
type Set struct {
	links []*link
	stop  context.CancelFunc
	tasks sync.WaitGroup
}

// New returns a set of servers, of which none starts before the first call of Tools.
func New(servers []Server, log *slog.Logger) *Set {
	life, stop := context.WithCancel(context.Background())
	s := &Set{stop: stop}
	for _, server := range servers {
		s.links = append(s.links, &link{Server: server, life: life, tasks: &s.tasks, log: log.With("mcp", server.Name)})
	}
	return s
}

// Tools returns what each server last offered, as mcp.SERVER.TOOL. It waits for
// a server's first start. One that has never answered offers nothing, and is
// tried again at growing intervals.
func (s *Set) Tools(ctx context.Context) []tools.Tool {
	offered := make([][]tools.Tool, len(s.links))
	var asking sync.WaitGroup
	for i, l := range s.links {
		asking.Go(func() { offered[i] = l.tools(ctx) })
	}
	asking.Wait()
	return slices.Concat(offered...)
}

// Close ends every session, and every process that the set started.
func (s *Set) Close() {
	s.stop()
	for _, l := range s.links {
		l.hangUp()
	}
	s.tasks.Wait()
}

func (l *link) define(offered *sdk.Tool) (tools.Tool, error) {
	schema := &jsonschema.Schema{Type: "object"}
	encoded, err := json.Marshal(offered.InputSchema)
	if err == nil && offered.InputSchema != nil {
		err = json.Unmarshal(encoded, schema)
	}
	if err != nil {
		return tools.Tool{}, fmt.Errorf("read its schema: %w", err)
	}
	if !strings.Contains(schema.Schema, "draft-07") {
		schema.Schema = "" // the validator knows one other draft, which is the protocol's default
	}
	dropForeignPatterns(schema)
	d := tools.Definition[json.RawMessage]{
		Name: jobctx.ToolName("mcp." + l.Name + "." + offered.Name), Description: offered.Description, Schema: schema,
		Requirement: jobctx.Always, Untrusted: true,
		// Main is only a guess, for displays, so patterns have nothing to match.
		Prepare: func(tools.Site, json.RawMessage) (tools.Intent, error) { return tools.Intent{}, nil },
		Run: func(ctx context.Context, _ *tools.Call, params json.RawMessage) (string, error) {
			result, err := l.call(ctx, &sdk.CallToolParams{Name: offered.Name, Arguments: params})
			if err != nil {
				return "", fmt.Errorf("the MCP server %s: %w", l.Name, err)
			}
			if result.IsError {
				first, _, _ := strings.Cut(strings.TrimSpace(render(result)), "\n")
				err = errors.New(strings.TrimSuffix(fmt.Sprintf("the tool failed: %.300s", first), ": "))
			}
			return render(result), err
		},
	}
	for _, name := range schema.Required {
		if p := schema.Properties[name]; d.Main == "" && p != nil && p.Type == "string" {
			d.Main = name
		}
	}
	return tools.New(d)
}

// render returns a result as text, and names what is not text.
func render(result *sdk.CallToolResult) string {
	var parts []string
	for _, content := range result.Content {
		switch c := content.(type) {
		case *sdk.TextContent:
			parts = append(parts, c.Text)
		case *sdk.ImageContent:
			parts = append(parts, leftOut(c.MIMEType, c.Data))
		case *sdk.AudioContent:
			parts = append(parts, leftOut(c.MIMEType, c.Data))
		case *sdk.ResourceLink:
			parts = append(parts, fmt.Sprintf("[%s: %s]", c.Name, c.URI))
		case *sdk.EmbeddedResource:
			if c.Resource != nil && c.Resource.Blob != nil {
				parts = append(parts, leftOut(c.Resource.MIMEType, c.Resource.Blob))
			} else if c.Resource != nil {
				parts = append(parts, c.Resource.Text)
			}
		}
	}
	// Many servers give the same value again as text.
	if result.StructuredContent != nil && !repeats(parts, result.StructuredContent) {
		encoded, _ := json.Marshal(result.StructuredContent) // it arrived as JSON
		parts = append(parts, string(encoded))
	}
	return strings.Join(parts, "\n")
}

func leftOut(kind string, data []byte) string {
	return fmt.Sprintf("[%d bytes of %s, left out]", len(data), kind)
}

// repeats reports whether structured content says only what one of some texts does: as JSON, or as its one member.
func repeats(texts []string, structured any) bool {
	members, _ := structured.(map[string]any)
	return slices.ContainsFunc(texts, func(text string) bool {
		var value any
		if json.Unmarshal([]byte(text), &value) == nil && reflect.DeepEqual(value, structured) {
			return true
		}
		return len(members) == 1 && slices.Collect(maps.Values(members))[0] == text
	})
}
