package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/lint"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// A policy is a worker's policy, loaded and given its tools.
type policy struct {
	tools.Policy
	file  config.Policy // the zero value for the built-in policy
	close func()
}

// loadPolicy reads a policy file, or returns the built-in policy for no path. The caller closes it.
func (a *app) loadPolicy(path string) (p policy, err error) {
	if path != "" {
		if p.file, err = config.LoadPolicy(path, knownTools()); err != nil {
			return p, err
		}
		p.Files, a.out.PolicyFile, a.err.PolicyFile = []string{p.file.File}, p.file.File, p.file.File
		if p.Revision, err = revision(p.file); err != nil {
			return p, err
		}
	}
	set := newToolset(p.file, a.log)
	p.Tools, p.MoreTools, p.Masked, p.close = set.tools, set.more, set.masked, set.close
	p.Approval, p.Toolchains, p.Secrets = p.file.Approval, p.file.Toolchains, environmentSecrets()
	if path == "" {
		p.Approval = tools.OpenContext(p.Tools)
		p.Approval.Tools = append(p.Approval.Tools, jobctx.BuiltPrefix+"*")
	}
	p.ParseManifest = config.ParseManifest
	p.Masked = append(p.Masked, os.Getenv("REMIT_KEY"))
	return p, nil
}

// revision returns a digest of all that a policy file says besides its approval block, or "" if that is nothing.
func revision(file config.Policy) (string, error) {
	if len(file.MCP)+len(file.Models)+len(file.Toolchains)+len(file.Prices) == 0 {
		return "", nil
	}
	file.File, file.Approval = "", nil
	text, err := json.Marshal(file)
	return fmt.Sprintf("%x", sha256.Sum256(text)), err
}

// stored returns what a job keeps of the policy that it was started under: nothing of the built-in one.
func (p *policy) stored() *jobctx.Context {
	if p.file.File != "" && p.Approval == nil {
		return &jobctx.Context{}
	}
	return p.file.Approval
}

func (a *app) warnOfPolicy(p policy) {
	if p.file.File != "" {
		a.warn(p.file.File, lint.Policy(p.file))
	}
}

// storedFile returns the policy's path if a job needs more of it than stored keeps, such as its MCP servers.
func (p *policy) storedFile() string {
	if p.Revision == "" {
		return ""
	}
	return p.file.File
}
