package config

import (
	"slices"
	"strings"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// A Policy is a worker's own settings: the most that any job may do there, and what only a worker may set.
type Policy struct {
	// File is the absolute path that the policy was read from.
	File string
	// Approval is nil if the file has none. Only tools that need no approval then run.
	Approval *jobctx.Context
	Models   map[Provider]ModelEndpoint
	MCP      map[string]MCPServer
	// Prices add to the built-in price list, by PROVIDER/NAME.
	Prices map[string]Price
	// Toolchains are more folders for the sandbox to read.
	Toolchains []string
}

// A Provider is the part of a model's name before the slash.
type Provider string

// The providers.
const (
	Anthropic  Provider = "anthropic"
	OpenAI     Provider = "openai"
	Compatible Provider = "compatible"
)

// A ModelEndpoint says how to reach a provider. An empty field means the provider's usual variable or default.
type ModelEndpoint struct {
	URL string
	// Key is the key itself, and KeyEnv the worker's variable that holds it. At most one is set.
	Key, KeyEnv string
	// ContextWindow is how many tokens the provider's models hold. Zero means what Remit knows of each.
	ContextWindow int
}

// An MCPServer is either a program to start or a URL to call.
type MCPServer struct {
	// Command is the program and its arguments.
	Command []string
	Env     map[string]string
	URL     string
	Headers map[string]string
}

// LoadPolicy reads a worker's policy file. An invalid one gives an *Error, or several joined.
func LoadPolicy(path string, known []tools.Info) (Policy, error) {
	return loadFile(path, known, policyForm)
}

func policyFields(p *Policy) []field {
	return []field{
		editorKey(),
		key("approval", "The most that any job may do on this worker.", contextForm(false), &p.Approval),
		key("models", "How to reach each provider of models.", modelsForm, &p.Models),
		key("mcp", "MCP servers by name. Their tools are mcp.SERVER.TOOL.",
			mapOf[map[string]MCPServer](idNames, serverForm), &p.MCP),
		key("prices", "What models charge, by PROVIDER/NAME.",
			mapOf[map[string]Price](modelNames, priceForm), &p.Prices),
		key("toolchains", "More folders for the sandbox to read.", listOf(pathForm(true)), &p.Toolchains),
	}
}

// isPolicy reports whether a file has keys, and only those of a policy.
func isPolicy(v value) bool {
	for _, pair := range v.Pairs {
		if !slices.Contains(namesOf(policyFields(&Policy{})), pair.Key) {
			return false
		}
	}
	return len(v.Pairs) > 0
}

var policyForm = then(object(policyFields), func(v value, p Policy) Policy {
	p.File = v.absoluteFile()
	return p
})

var endpointForm = then(object(func(e *ModelEndpoint) []field {
	return []field{
		key("url", "The API's base address.", webAddress, &e.URL),
		key("context_window", "How many tokens its models hold. A longer transcript is summarised.",
			integer(1, unbounded), &e.ContextWindow),
		key("key", "The key itself. Prefer key_env.", text, &e.Key),
		key("key_env", "The worker's environment variable that holds the key.", text, &e.KeyEnv),
	}
}), func(v value, e ModelEndpoint) ModelEndpoint {
	if at, ok := v.get("key_env"); ok && e.Key != "" {
		at.fail("give either key or key_env")
	} else if ok && !variableNames.pattern.MatchString(e.KeyEnv) { // it is not quoted, in case it is the key
		at.fail("it is not the name of a variable: %s", variableNames.advice)
	}
	return e
})

var modelsForm = anyCase(object(func(models *map[Provider]ModelEndpoint) (fields []field) {
	for _, provider := range []Provider{Anthropic, OpenAI, Compatible} {
		read := func(v value) {
			if *models == nil {
				*models = map[Provider]ModelEndpoint{}
			}
			if !v.Null() {
				(*models)[provider] = endpointForm.read(v)
			}
		}
		fields = append(fields, field{name: string(provider), schema: endpointForm.schema, read: read})
	}
	return fields
}))

type serverDraft struct {
	MCPServer
	args []string
}

var serverForm = then(object(func(s *serverDraft) []field {
	return []field{
		key("command", "The program to start, alone or in a list with its arguments.", listOf(text), &s.Command),
		key("args", "The program's arguments.", listOf(anyText), &s.args),
		key("env", "Variables for the program.", mapOf[map[string]string](variableNames, anyText), &s.Env),
		key("url", "The address of a server that speaks streamable HTTP.", webAddress, &s.URL),
		key("headers", "Headers to send to that address.", mapOf[map[string]string](headerNames, text), &s.Headers),
	}
}), func(v value, s serverDraft) MCPServer {
	switch {
	case (len(s.Command) == 0) == (s.URL == ""):
		v.fail("a server has either command or url")
	case s.URL != "" && (s.args != nil || s.Env != nil):
		v.fail("args and env go with command, and this server has url")
	case s.URL == "" && s.Headers != nil:
		v.fail("headers go with url, and this server has command")
	case s.URL == "":
		at, _ := v.get("command")
		program := s.Command[0]
		if first, _, spaced := strings.Cut(program, " "); spaced && !strings.Contains(first, "/") {
			at.fail("no shell reads it, so it names only the program: put the rest under args")
		} else if strings.Contains(program, "/") {
			var err error
			if program, err = v.path(program, true); err != nil {
				at.fail("%v", err)
			}
		}
		s.Command = slices.Concat([]string{program}, s.Command[1:], s.args)
	}
	return s.MCPServer
})
