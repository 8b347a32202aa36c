package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// checkServers starts a policy's MCP servers. It returns a finding for each, and one for each rule that names
// MCP tools and matches none.
func (a *app) checkServers(ctx context.Context, path string) (servers, rules []client.Finding, _ error) {
	p, err := a.loadPolicy(path)
	if err != nil {
		return nil, nil, err
	}
	defer p.close()
	var offered []tools.Info
	if p.MoreTools != nil {
		for _, tool := range p.MoreTools(ctx) {
			offered = append(offered, tool.Info())
		}
	}
	for _, server := range slices.Sorted(maps.Keys(p.file.MCP)) {
		var names []string
		for _, tool := range offered {
			if strings.HasPrefix(string(tool.Name), "mcp."+server+".") {
				names = append(names, string(tool.Name))
			}
		}
		finding := client.Finding{Name: "mcp." + server, OK: len(names) > 0}
		finding.Detail = fmt.Sprintf("it offers %s: %s", plain.Count(len(names), "tool"), strings.Join(names, ", "))
		if !finding.OK {
			finding.Detail = "it did not start, or offers no tool"
			finding.Remedy = "check its entry in " + path + "; a failure to start is logged above"
		}
		servers = append(servers, finding)
	}
	if p.file.Approval == nil {
		return servers, nil, nil
	}
	written := slices.Clone(p.file.Approval.Rules)
	for _, tool := range p.file.Approval.Tools {
		written = append(written, jobctx.Rule{Action: jobctx.Allow, Tool: tool})
	}
	for _, rule := range written {
		// Nothing is known of the tools of a server that did not start, so its rules may well be right.
		unknown := slices.ContainsFunc(servers, func(server client.Finding) bool {
			return !server.OK && strings.HasPrefix(string(rule.Tool), server.Name+".")
		})
		matched := unknown || !strings.HasPrefix(string(rule.Tool), "mcp.")
		for _, tool := range offered {
			// A deny cancels the allow of each tool that it names.
			deny := jobctx.Rule{Action: jobctx.Deny, Tool: rule.Tool}
			matched = matched || deny.Cancels(jobctx.Rule{Action: jobctx.Allow, Tool: tool.Name})
		}
		if !matched {
			rules = append(rules, client.Finding{
				Name: "rule", Detail: fmt.Sprintf("warning: `%s` matches no tool that a server offers", rule),
				Remedy: "correct its name in " + path + ", or remove it",
			})
		}
	}
	return servers, rules, nil
}
