package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/artifact"
	"github.com/remit-run/remit/internal/audit"
	"github.com/remit-run/remit/internal/document"
	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/realpath"
)

type registerParams struct {
	Name    string `json:"name" jsonschema:"Later jobs call the tool as built.NAME."`
	Path    string `json:"path,omitempty" jsonschema:"The folder with its files and remit-tool.yaml. The default is the workspace."`
	Replace bool   `json:"replace,omitempty" jsonschema:"Makes it a new version of the tool that has the name."`
}

// Registrar returns register_tool, with which a job stores a folder of its workspace as a built tool.
// A person is asked about every call. It needs Policy.ParseManifest.
func Registrar() Tool {
	return steering(Definition[registerParams]{
		Name: jobctx.RegisterTool, Main: "name", Recovery: Repeats,
		Description: "Stores a folder as a tool for later jobs, once a person approves. Its remit-tool.yaml has a " +
			"description, a command (shell text that reads JSON on stdin, with its files in $REMIT_TOOL_DIR) " +
			"and parameters (a JSON Schema).",
		Prepare: prepareRegistration,
		Run:     register,
	}, traits{asks: true})
}

func prepareRegistration(site Site, p registerParams) (Intent, error) {
	name, err := resource.BuiltName(p.Name)
	if err != nil {
		return Intent{}, err
	}
	dir, err := realpath.Resolve(site.Workspace, filepath.Join(p.Path, "."))
	if err == nil && !fspath.Within(site.Workspace, dir) {
		err = errors.New("a tool's folder must lie in the workspace")
	}
	return Intent{
		Subjects: []jobctx.Subject{{Text: name, Source: name}}, Reads: []string{dir},
		Targets: func() (t Targets) {
			entries, _ := artifact.ReadFolder(dir) // then the call fails
			for _, e := range entries {
				t.Files = append(t.Files, filepath.Join(dir, e.Name))
			}
			return t
		},
		Diff: func() string { return listFiles(dir) },
	}, err
}

// listFiles shows a person every file of a tool, the manifest first.
func listFiles(dir string) string {
	entries, err := artifact.ReadFolder(dir)
	if err != nil {
		return err.Error()
	}
	var names, texts strings.Builder
	if i := slices.IndexFunc(entries, func(e artifact.Entry) bool { return e.Name == resource.ManifestFile }); i > 0 {
		entries[0], entries[i] = entries[i], entries[0]
	}
	for _, e := range entries {
		note := ""
		switch {
		case e.Link != "":
			note = ", a link to " + e.Link
		case bytes.IndexByte(e.Data, 0) >= 0:
			note = ", binary, so it is not shown"
		case len(e.Data) > 0: // a stray byte does not keep a script from running, so it must not hide one
			text := strings.ToValidUTF8(strings.TrimSuffix(string(e.Data), "\n"), "?")
			fmt.Fprintf(&texts, "+++ %q\n+%s\n", e.Name, strings.ReplaceAll(text, "\n", "\n+"))
		}
		fmt.Fprintf(&names, "file %q: %d bytes%s\n", e.Name, len(e.Data), note)
	}
	return names.String() + texts.String()
}

// ReadManifest reads the remit-tool.yaml in a folder, given by its real path.
func (c *Call) ReadManifest(dir string) (Manifest, error) {
	data, opened, err := realpath.Read(filepath.Join(dir, resource.ManifestFile), document.MaxBytes+1)
	if opened == nil {
		return Manifest{}, fmt.Errorf("a tool needs a file %s: %w", resource.ManifestFile, err)
	}
	if err != nil {
		return Manifest{}, err
	}
	parse := c.session.host.policy.ParseManifest
	if parse == nil {
		return Manifest{}, errors.New("this worker cannot read a tool's manifest: its policy needs ParseManifest")
	}
	return parse(data)
}

func register(ctx context.Context, c *Call, p registerParams) (string, error) {
	s, dir := c.session, c.Intent().Reads[0]
	tool := resource.BuiltTool{Name: c.Intent().Subjects[0].Text, Job: s.job.ID, AddedBy: c.approver}
	archive, err := c.packTool(dir)
	if err == nil {
		tool.Manifest, err = c.ReadManifest(dir)
	}
	if err != nil {
		return "", err
	}
	current, err := s.host.built.store.BuiltTools(ctx, execution.CurrentTools)
	// After a crash, it may have been stored already.
	if err == nil && !slices.ContainsFunc(current, func(t resource.BuiltTool) bool {
		return t.Name == tool.Name && t.Job == tool.Job && t.Digest == tool.DigestWith(archive)
	}) {
		ctx = audit.With(ctx, resource.AuditEntry{
			By: c.approver, Action: "tool add", Target: tool.Name, Routine: s.job.Routine, Job: s.job.ID, Allowed: true,
		})
		_, err = s.claim.Tools.AddTool(ctx, tool, archive, p.Replace)
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("jobs that are made from now on can call %s", tool.ToolName()), nil
}

func (c *Call) packTool(dir string) ([]byte, error) {
	entries, err := artifact.ReadFolder(dir)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if c.masker.Holds(string(e.Data)) {
			return nil, fmt.Errorf("%s holds the value of a secret, and any job could read it; take it out", e.Name)
		}
	}
	archive, err := artifact.Pack(entries, artifact.Report{})
	if err == nil {
		_, err = artifact.Open(archive) // it refuses a link that leads out
	}
	return archive, err
}
