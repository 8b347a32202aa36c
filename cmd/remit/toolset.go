package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit-run/remit/builder"
	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/agent"
	"github.com/remit-run/remit/tools/agent/anthropic"
	"github.com/remit-run/remit/tools/agent/openai"
	"github.com/remit-run/remit/tools/builtin"
	"github.com/remit-run/remit/tools/mcp"
)

// A toolset is the tools that a policy file gives a worker.
type toolset struct {
	tools []tools.Tool
	// more, if set, returns the tools of MCP servers.
	more func(context.Context) []tools.Tool
	// masked are the keys and tokens that those tools use.
	masked []string
	// close ends whatever the tools have started.
	close func()
}

// minKey is the length of the shortest key that is masked. A shorter one is a
// placeholder for a local server, such as "ollama", and hiding it would garble ordinary text.
const minKey = 8

// newToolset starts nothing, so it is cheap enough to call only for the tools' schemas.
func newToolset(policy config.Policy, log *slog.Logger) toolset {
	agentTool, agentErr := agent.Tool(models(policy))
	buildTool, buildErr := builder.Tool(models(policy))
	if err := errors.Join(agentErr, buildErr); err != nil {
		panic(err) // the definitions are constants, and every test makes them
	}
	set := toolset{tools: append(builtin.Tools(), agentTool, buildTool, tools.Registrar()), close: func() {}}
	for name, p := range providers {
		set.masked = append(set.masked, p.endpoint(policy.Models[name]).Key,
			strings.TrimSpace(os.Getenv(p.keyVariable)))
	}
	var servers []mcp.Server
	for _, name := range slices.Sorted(maps.Keys(policy.MCP)) {
		s := policy.MCP[name]
		server := mcp.Server{
			Name: name, Command: s.Command, Dir: filepath.Dir(policy.File), Env: s.Env, URL: s.URL, Headers: s.Headers,
		}
		servers, set.masked = append(servers, server), append(set.masked, server.Secrets()...)
	}
	if servers != nil {
		running := mcp.New(servers, log)
		set.more, set.close = running.Tools, running.Close
	}
	set.masked = slices.DeleteFunc(set.masked, func(key string) bool { return len(key) < minKey })
	return set
}

// A provider is a protocol for models, and the variables that say where it is served.
type provider struct {
	urlVariable, keyVariable string
	open                     func(name string, at agent.Endpoint) agent.Model
}

var providers = map[config.Provider]provider{
	config.Anthropic:  {"ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", anthropic.New},
	config.OpenAI:     {"OPENAI_BASE_URL", "OPENAI_API_KEY", openai.New},
	config.Compatible: {"REMIT_COMPATIBLE_URL", "REMIT_COMPATIBLE_KEY", openai.NewCompatible},
}

// endpoint prefers what the policy says to the worker's environment.
func (p provider) endpoint(set config.ModelEndpoint) agent.Endpoint {
	return agent.Endpoint{
		URL: strings.TrimSpace(cmp.Or(set.URL, os.Getenv(p.urlVariable))),
		Key: strings.TrimSpace(cmp.Or(set.Key, os.Getenv(cmp.Or(set.KeyEnv, p.keyVariable)))),
	}
}

// models returns the models that a policy and the environment let a worker reach.
func models(policy config.Policy) agent.Models {
	return func(full string) (agent.Model, error) {
		prefix, name, _ := strings.Cut(full, "/")
		kind := config.Provider(strings.ToLower(prefix))
		p, known := providers[kind]
		if !known || strings.TrimSpace(name) == "" {
			return nil, fmt.Errorf("%q is not a model: write anthropic/NAME, openai/NAME or compatible/NAME", full)
		}
		set := policy.Models[kind]
		at := p.endpoint(set)
		switch address, err := url.Parse(at.URL); {
		case at.URL == "" && kind == config.Compatible:
			return nil, fmt.Errorf("%s has no server: set %s on the worker, or models.%s.url in its policy",
				full, p.urlVariable, kind)
		case at.URL != "" &&
			(err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https"):
			return nil, fmt.Errorf("%s is not an http:// or https:// address", p.urlVariable)
		case at.Key == "" && (kind != config.Compatible || set.KeyEnv != ""):
			return nil, fmt.Errorf("%s has no key: set %s on the worker, or models.%s.key in its policy",
				full, cmp.Or(set.KeyEnv, p.keyVariable), kind)
		}
		profile := agent.Profile{Window: set.ContextWindow, Endpoint: at}
		if price, listed := policy.Prices[full]; listed {
			cached := cmp.Or(price.Cached, &price.Input)
			profile.Price = &agent.Price{Input: price.Input, Output: price.Output, Cached: *cached}
		}
		return agent.WithProfile(p.open(name, at), profile), nil
	}
}
