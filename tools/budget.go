package tools

import "github.com/remit-run/remit/jobctx"

// Budget returns the job's budget, and what its memos and its descendants' have used so far, before any restart too.
// Where an ancestor has fewer turns, tokens or dollars left, those are the ancestor's.
func (c *Call) Budget() (jobctx.Budget, jobctx.Usage) {
	s := c.session
	s.mu.Lock()
	budget, used := s.job.Plan.Budget, s.journal.Usage
	s.mu.Unlock()
	ancestors := s.job.Plan.Ancestors
	if len(ancestors) == 0 && !s.claim.HasChildren {
		return budget, used
	}
	ids := []jobctx.JobID{s.job.ID}
	for i := range ancestors {
		ids = append(ids, ancestors[i].Job)
	}
	spent, err := s.claim.Children.Spent(s.claim.Recording, ids)
	if err != nil { // the job halts, and until the tool notices, it has nothing to spend
		_ = s.cutOff(s.claim.Recording, err)
		return jobctx.Budget{Turns: 1}, jobctx.Usage{Turns: 1}
	}
	used = used.Plus(spent[s.job.ID])
	for i := range ancestors {
		a := &ancestors[i]
		budget, used = tighter(budget, used, a.Budget, a.Used.Plus(spent[a.Job]))
	}
	return budget, used
}

// tighter takes each of turns, tokens and cost from whichever of two budgets has less of it left.
func tighter(a jobctx.Budget, usedA jobctx.Usage, b jobctx.Budget, usedB jobctx.Usage) (jobctx.Budget, jobctx.Usage) {
	leftA, leftB := a.Left(usedA), b.Left(usedB)
	if leftB.Turns < leftA.Turns {
		a.Turns, usedA.Turns = b.Turns, usedB.Turns
	}
	if leftB.Tokens < leftA.Tokens {
		a.Tokens = b.Tokens
		usedA.Input, usedA.Output, usedA.Cached, usedA.Resent = usedB.Input, usedB.Output, usedB.Cached, usedB.Resent
	}
	if b.Cost > 0 && (a.Cost == 0 || leftB.Cost < leftA.Cost) {
		a.Cost, usedA.Cost = b.Cost, usedB.Cost
	}
	return a, usedA
}
