package agent

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/tools"
)

// adapters are the outside agents, by what `using` calls them. Each has a file of its own.
var adapters = map[string]adapter{"claude-code": claudeCode, "codex": codex}

// An adapter says how one outside agent is started. The program must take its prompt on stdin,
// print its last message on stdout, and be able to carry on the latest session in its home folder.
type adapter struct {
	program tools.Program
	api     api
	launch  func(setup) tools.Launch
}

// An api is a provider's protocol, as far as the bridge needs to know it.
type api struct {
	providers []string
	// base is the vendor's own address, and path that of a request for a reply.
	base, path string
	// keyHeader carries the key, after keyPrefix. OutputLimit is the member of a request that bounds the reply.
	keyHeader, keyPrefix, outputLimit string
}

// A setup is what a program is told for one run.
type setup struct {
	// model is without its provider.
	model, effort, instructions string
	// url is the bridge's. Token opens it, and stands in for the model's key.
	url, token string
	resume     bool
}

// checkAdapter reports a `using` that is unknown, or whose program cannot speak to a model.
func checkAdapter(using, model string) error {
	if using == "" || template.Has(using) {
		return nil
	}
	a, known := adapters[using]
	if !known {
		return fmt.Errorf("using: %q is not one of %s", using, strings.Join(slices.Sorted(maps.Keys(adapters)), ", "))
	}
	provider, _, _ := strings.Cut(strings.ToLower(model), "/")
	if model != "" && !template.Has(model) && !slices.Contains(a.api.providers, provider) {
		return modelErrorf("%s cannot use %s: name a model as %s/NAME", using, model, a.api.providers[0])
	}
	return nil
}
