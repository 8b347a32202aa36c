package agent

import (
	"cmp"
	"fmt"
	"math"

	"github.com/remit-run/remit/jobctx"
)

const bytesPerToken = 4 // for a server that does not count

// room returns how many tokens the next reply may have, or the failure of a budget that is spent.
func (l *loop) room(profile Profile) (int, error) {
	budget, used := l.call.Budget()
	if err := checkPriced(budget, l.outcome.Model, profile); err != nil {
		return 0, err
	}
	left := budget.Left(used)
	switch {
	case left.Tokens <= 0:
		return 0, l.spent(fmt.Sprintf("%d tokens", cmp.Or(budget.Tokens, jobctx.DefaultTokens)), "tokens")
	case left.Turns <= 0:
		return 0, l.spent(fmt.Sprintf("%d turns", cmp.Or(budget.Turns, jobctx.DefaultTurns)), "turns")
	case budget.Cost > 0 && left.Cost <= 0:
		return 0, l.spent(fmt.Sprintf("$%g", budget.Cost), "cost")
	case budget.Cost > 0 && profile.Price.Output > 0:
		return int(min(float64(left.Tokens), math.Ceil(left.Cost/profile.Price.Output*million))), nil
	}
	return left.Tokens, nil
}

func (l *loop) spent(limit, key string) error {
	text := fmt.Sprintf("the job's budget of %s is spent (raise budget.%s for more)", limit, key)
	if l.claims > 0 {
		return l.unverified(text)
	}
	return failf(jobctx.ReasonBudget, "%s", text)
}

// size returns the bytes of a transcript that every server shows its model. That leaves out thinking.
func (t Transcript) size() int {
	n := len(t.System) + len(t.Prompt)
	for _, f := range t.Tools {
		n += len(f.Description) + len(f.Schema)
	}
	for _, turn := range t.Turns {
		n += len(turn.Reply.Text) + len(turn.Message)
		for _, c := range turn.Reply.Calls {
			n += len(c.Name) + len(c.Params)
		}
		for _, r := range turn.Results {
			n += len(r.Text)
		}
	}
	return n
}

// estimate counts tokens by size, so that a budget also holds with a server that reports none.
func estimate(t Transcript, reply Reply) jobctx.Usage {
	written := 0
	for _, part := range reply.Native {
		written += len(part)
	}
	return jobctx.Usage{Input: t.size() / bytesPerToken, Output: written / bytesPerToken}
}
