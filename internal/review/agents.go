package review

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/buildspec"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

const (
	maxDenials = 10
	// maxAgentJobs is how many of one routine's latest jobs a report reads the journals of.
	maxAgentJobs = 100
)

// ModelWork reads from a job's journal what its models did.
func ModelWork(ctx context.Context, st *storage.Store, job jobctx.Job) (work resource.ModelWork, _ error) {
	conversing := map[jobctx.Position]bool{}
	if !usesModels(job) {
		return work, nil
	}
	events, err := st.Journal(ctx, job.ID)
	for _, e := range events {
		work.Usage = work.Usage.Plus(e.Usage)
		slip := e.Rule == "unknown tool" || e.Rule == "invalid call"
		switch {
		case e.Memo == "prompt" || e.Memo == "program":
			conversing[e.Call] = true
		case e.Memo == "model_reply" && strings.TrimSpace(e.Summary) != "":
			work.LastMessage = e.Summary
		case e.Memo == "restored" && e.Summary != "":
			work.Restored = append(work.Restored, e.Summary)
		case e.Type == jobctx.CallDenied && conversing[e.Call.Parent()] && !slip:
			work.Denied++
			if work.Denied <= maxDenials {
				work.Denials = append(work.Denials, fmt.Sprintf("%s(%s): %s", e.Tool, e.Summary, e.Reason))
			}
		}
	}
	return work, err
}

func usesModels(job jobctx.Job) bool {
	return slices.ContainsFunc(job.Plan.AllSteps(), func(s jobctx.Step) bool {
		return s.Tool == "agent" || s.Tool == buildspec.Tool
	})
}

// agentJobs returns the jobs behind some tallies in which a model has worked since a time.
func agentJobs(
	ctx context.Context, st *storage.Store, tallies []resource.Tally, since time.Time,
) (found []resource.AgentJob, _ error) {
	read := map[string]bool{}
	for _, t := range tallies {
		latest, _ := st.Job(ctx, t.Latest) // it may just have been pruned
		if read[t.Routine] || !usesModels(latest) {
			continue
		}
		read[t.Routine] = true
		jobs, err := st.Jobs(ctx, resource.JobFilter{Routine: t.Routine, Limit: maxAgentJobs})
		if err != nil {
			return nil, err
		}
		for _, job := range jobs {
			if job.State.Ended() && job.EndedAt.Before(since) {
				continue
			}
			work, err := ModelWork(ctx, st, job)
			if err != nil {
				return nil, err
			}
			if work.Usage.Turns > 0 {
				found = append(found, resource.AgentJob{
					Job: job.ID, Routine: job.Routine, State: job.State, ModelWork: work,
				})
			}
		}
	}
	return found, nil
}
