package tools

import (
	"slices"

	"github.com/remit-run/remit/jobctx"
)

const offlineReason = "the job has read untrusted content, and has on_untrusted: offline"

// goOffline takes the network and the secrets from a command that a model chose in a marked job,
// unless a pattern allows it or a person is asked about it.
func (r *decision) goOffline() {
	if !r.intent.Shell || !r.afterUntrustedInput || r.verdict.Action != jobctx.Allow {
		return
	}
	call := jobctx.Call{Tool: r.Tool, Requirement: r.intent.Requirement, Subjects: r.intent.Subjects, Params: r.params}
	for _, l := range r.layers {
		// A worker's patterns are a ceiling for all jobs, and say nothing of what this one is meant to do.
		if !l.Offline || l.Role() != jobctx.WorkerLayer && l.AllowsByPattern(call) {
			continue
		}
		if slices.ContainsFunc(r.layers, func(job layer) bool {
			return job.Role() == jobctx.JobLayer && sameJob(job, l) && job.AllowsByPattern(call)
		}) {
			continue
		}
		verdict := jobctx.Verdict{
			Action: jobctx.Ask, Layer: l.Name, Rule: "on_untrusted: offline", Requirement: r.verdict.Requirement,
			Reason: offlineReason + ", but a command on the host cannot be kept off the network",
		}
		if r.exec == jobctx.ExecHost {
			r.verdict = l.Attribute(verdict)
			return
		}
		verdict.Action = jobctx.Deny
		verdict.Reason = offlineReason + ", so only a command that a pattern allows reaches the network"
		r.offline = new(l.Attribute(verdict))
		r.secrets = nil
		return
	}
}

// watchesCommands reports whether a command's use of the network marks the job.
func (s *session) watchesCommands(r *decision) bool {
	if !r.intent.Shell {
		return false
	}
	// A later step's limit counts too, since its model reads what this command fetches.
	return slices.ContainsFunc(r.layers, func(l layer) bool { return l.Offline }) ||
		slices.ContainsFunc(s.job.Plan.AllSteps(), func(step jobctx.Step) bool {
			return step.Limit != nil && jobctx.NewLimit(jobctx.StepLayer, step.Limit, "", "/", s.claim.Now()).Offline
		})
}

// fetchedUntrusted reports whether a command reached a host outside @packages, in a job that this marks.
// What a command on the host reaches is not known, so it always does.
func (s *session) fetchedUntrusted(r *decision, hosts []string) bool {
	if !s.watchesCommands(r) {
		return false
	}
	registries := jobctx.Scopes{Network: s.host.toolchains.Registries()}
	return r.exec == jobctx.ExecHost || len(hosts) >= maxHosts || slices.ContainsFunc(hosts, func(entry string) bool {
		address := parseEntry(entry)
		listed, _ := registries.Reaches(address.Host, address.Port)
		return !listed && entry != jobctx.Packages
	})
}
