// Package builtin has the tools that need nothing but the machine: echo, time,
// read_file, list_dir, search, write_file, apply_patch, http, shell and give_up; and those of tools.Workflow.
package builtin

import (
	"context"
	"errors"
	"fmt"
	"time"
	_ "time/tzdata" // a zone means the same on every worker

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// Tools returns the built-in tools.
func Tools() []tools.Tool {
	return append([]tools.Tool{
		define(echo), define(clock), define(readFile), define(listDir), define(writeFile), define(applyPatch),
		define(httpTool), define(shell), define(search), define(giveUp),
	}, tools.Workflow()...)
}

func define[P any](d tools.Definition[P]) tools.Tool {
	t, err := tools.New(d)
	if err != nil {
		panic(err) // the definitions are constants, and every test makes them
	}
	return t
}

type echoParams struct {
	Text string `json:"text" jsonschema:"The text to return."`
}

var echo = tools.Definition[echoParams]{
	Name: "echo", Description: "Returns its text.", Main: "text", Requirement: jobctx.Never,
	Run: func(_ context.Context, _ *tools.Call, p echoParams) (string, error) { return p.Text, nil },
}

type timeParams struct {
	Zone string `json:"zone,omitempty" jsonschema:"An IANA time zone such as Europe/Berlin. The default is UTC."`
}

var clock = tools.Definition[timeParams]{
	Name: "time", Description: "Returns the present time in RFC 3339 form.", Main: "zone", Requirement: jobctx.Never,
	Run: func(_ context.Context, _ *tools.Call, p timeParams) (string, error) {
		zone, err := time.LoadLocation(p.Zone)
		if err != nil {
			return "", fmt.Errorf("%q is not a time zone: name one such as Europe/Berlin", p.Zone)
		}
		return time.Now().In(zone).Format(time.RFC3339), nil
	},
}

type giveUpParams struct {
	Reason string `json:"reason" jsonschema:"Why the task cannot be done, and what a person would have to change."`
}

var giveUp = tools.Definition[giveUpParams]{
	Name: "give_up", Description: "Ends the step as a failure. Call it when you cannot do the task.", Main: "reason",
	Requirement: jobctx.Never,
	Run: func(_ context.Context, _ *tools.Call, p giveUpParams) (string, error) {
		return "", &tools.Failure{Reason: jobctx.ReasonGaveUp, Err: errors.New(p.Reason)}
	},
}
