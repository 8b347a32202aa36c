package agent

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/remit-run/remit/jobctx"
)

// A Price is what a model charges, in dollars for a million tokens.
type Price struct{ Input, Output, Cached float64 }

// A Profile is what is known of a model. A zero field is not known.
type Profile struct {
	Price *Price
	// Window is how many tokens of input it holds.
	Window int
	// Endpoint is where an outside agent's requests go. Without it, no such program can use the model.
	Endpoint Endpoint
}

type profiled struct {
	Model
	Profile
}

// WithProfile returns a model whose profile takes precedence over what Remit knows by its name.
func WithProfile(model Model, profile Profile) Model { return profiled{model, profile} }

const (
	million = 1_000_000
	// cacheWriteSurcharge is the share of the input's price that writing it to a cache adds.
	cacheWriteSurcharge = 0.25
)

// prices are the vendors' standard rates. They leave out surcharges for long contexts, regions and priority.
var prices = map[string]Price{
	"anthropic/claude-fable-5-1":  {10, 50, 0.25},
	"anthropic/claude-fable-5":    {10, 50, 1},
	"anthropic/claude-opus-5-5":   {4, 20, 0.20},
	"anthropic/claude-opus-5":     {5, 25, 0.50},
	"anthropic/claude-opus-4-8":   {5, 25, 0.50},
	"anthropic/claude-opus-4-7":   {5, 25, 0.50},
	"anthropic/claude-opus-4-6":   {5, 25, 0.50},
	"anthropic/claude-opus-4-5":   {5, 25, 0.50},
	"anthropic/claude-sonnet-5-5": {2, 10, 0.20},
	"anthropic/claude-sonnet-4-6": {3, 15, 0.30},
	"anthropic/claude-sonnet-4-5": {3, 15, 0.30},
	"anthropic/claude-haiku-4-5":  {1, 5, 0.10},
	"openai/gpt-5":                {1.25, 10, 0.125},
	"openai/gpt-5.1":              {1.25, 10, 0.125},
	"openai/gpt-5.4":              {2.50, 15, 0.25},
	"openai/gpt-5.4-mini":         {0.75, 4.50, 0.075},
}

// families give the window and the default limit on a reply by the start of a name. The first match counts.
var families = []struct {
	prefix            string
	window, maxOutput int
}{
	{"anthropic/claude-3-7", 200_000, 32_000},
	{"anthropic/claude-3-5", 200_000, 8192},
	{"anthropic/claude-3", 200_000, 4096},
	{"anthropic/claude-opus-4", 200_000, 32_000},
	{"anthropic/claude-", 200_000, 64_000},
	{"openai/gpt-5", 272_000, 0},
	{"openai/gpt-4o", 128_000, 0},
}

// family returns the window and the default limit on a reply of a model, or zeros.
func family(name string) (window, maxOutput int) {
	for _, f := range families {
		if strings.HasPrefix(strings.ToLower(name), f.prefix) {
			return f.window, f.maxOutput
		}
	}
	return 0, 0
}

var snapshotDate = regexp.MustCompile(`-\d{4}-?\d\d-?\d\d$`)

func profileOf(name string, model Model) Profile {
	given, _ := model.(profiled)
	window, _ := family(name)
	profile := Profile{Price: given.Price, Window: cmp.Or(given.Window, window), Endpoint: given.Endpoint}
	price, listed := prices[snapshotDate.ReplaceAllString(strings.ToLower(name), "")]
	if listed && profile.Price == nil {
		profile.Price = &price
	}
	return profile
}

func checkPriced(budget jobctx.Budget, name string, profile Profile) error {
	if budget.Cost > 0 && profile.Price == nil {
		return modelErrorf("budget.cost cannot be kept, because %s has no price: add "+
			"`prices: {%[1]s: {input: DOLLARS, output: DOLLARS}}`, for a million tokens, to the worker's policy", name)
	}
	return nil
}

// cost returns what a reply cost, or zero if there is no price.
func (p *Price) cost(reply Reply) float64 {
	if p == nil {
		return 0
	}
	input := float64(reply.Usage.Input) + cacheWriteSurcharge*float64(reply.CacheWrites)
	return (input*p.Input + float64(reply.Usage.Output)*p.Output + float64(reply.Usage.Cached)*p.Cached) / million
}
