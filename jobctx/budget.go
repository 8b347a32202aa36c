package jobctx

import "cmp"

// What the zero fields of a Budget mean.
const (
	DefaultTurns  = 40
	DefaultTokens = 500_000
)

// Left returns what remains of a budget. Its Cost means nothing unless the budget has one.
func (b Budget) Left(used Usage) Budget {
	tokens := used.Input + used.Output
	if b.Tokens == 0 {
		tokens -= used.Resent // the default is sized for a provider with a cache
	}
	return Budget{
		Turns:  cmp.Or(b.Turns, DefaultTurns) - used.Turns,
		Tokens: cmp.Or(b.Tokens, DefaultTokens) - tokens,
		Cost:   b.Cost - used.Cost,
	}
}
