package dryrun

import (
	"context"
	"fmt"
	"slices"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// unusable lists the steps that a worker will refuse for how one of their secrets is stored.
func (c *Checker) unusable(ctx context.Context, steps []resource.CheckedStep) (warnings []string) {
	stored, _ := c.store.Secrets(ctx) // after an error, they have been reported as missing
	for _, step := range steps {
		for _, secret := range stored {
			bound := (secret.SSH || len(secret.Hosts) > 0) && c.policy.Secrets[secret.Name] == ""
			if bound && step.Scopes.Exec == jobctx.ExecHost && slices.Contains(step.Scopes.Secrets, secret.Name) {
				warnings = append(warnings, fmt.Sprintf("step %d will be refused: the secret %s is bound to hosts, "+
					"which needs the sandbox; remove exec: host, or give the step a plain secret", step.Step,
					secret.Name))
			}
		}
	}
	return warnings
}
