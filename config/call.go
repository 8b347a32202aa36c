package config

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/remit-run/remit/internal/document"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// A shorthand is a key that names a tool and gives its main parameter. Other parameters may stand beside it.
type shorthand struct {
	key    string
	tool   jobctx.ToolName
	main   string
	beside []string
}

var shorthands = []shorthand{
	{"shell", "shell", "command", []string{"stdin"}},
	{"agent", "agent", "prompt", []string{"until", "model", "protect", "output", "max_output", "effort", "using"}},
	{"run", jobctx.RunTool, "routine", []string{"inputs"}},
	{"wait", jobctx.WaitTool, "for", nil},
	{"approve", jobctx.ApproveTool, "text", nil},
	{"notify", jobctx.NotifyTool, "text", nil},
	{"remember", jobctx.RememberTool, "values", nil},
}

// callKeys say what a step does. It has one of them.
var callKeys = []string{"shell", "agent", "run", "wait", "approve", "notify", "remember", "tool"}

// isSteering reports whether a tool steers the job, and so runs no command.
func isSteering(tool jobctx.ToolName) bool {
	return slices.Contains([]jobctx.ToolName{
		jobctx.RunTool, jobctx.WaitTool, jobctx.ApproveTool, jobctx.NotifyTool, jobctx.RememberTool,
	}, tool)
}

// readCall reads a step's tool and parameters, in the general form or a short one.
func readCall(v value, s *step, faulty bool) {
	named := slices.DeleteFunc(slices.Clone(callKeys), func(name string) bool {
		_, ok := v.get(name)
		return !ok
	})
	switch {
	case len(named) == 0 && faulty: // an unknown key may be the missing one
		return
	case len(named) == 0:
		v.fail("a step needs one of shell, agent, run, wait, approve, notify, remember and tool")
		return
	case len(named) > 1:
		second, _ := v.get(named[1])
		second.fail("this step already has %s: start another step with \"- \"", named[0])
		return
	}
	before := len(v.loader.faults)
	main, _ := v.get(named[0])
	name, main := readMain(named[0], main)
	if len(v.loader.faults) > before {
		return
	}
	var given []parameter
	for _, short := range shorthands {
		if short.key == named[0] {
			name, given = string(short.tool), append(given, parameter{short.main, main})
		}
		for _, other := range short.beside {
			if beside, ok := v.get(other); ok && short.key == named[0] {
				given = append(given, parameter{other, beside})
			} else if ok {
				beside.fail("it stands only beside %s; with tool, put it under with", short.key)
			}
		}
	}
	with, ok := v.get("with")
	if ok && !with.Null() && with.is(document.Map) {
		given = append(given, parametersOf(with)...)
	}
	if strings.Contains(name, "*") {
		main.fail("a step names one tool, with no wildcard")
	}
	tool := main.tool(name)
	s.Tool = tool.Name
	if len(v.loader.faults) > before {
		return
	}
	encoded, err := json.Marshal(call{tool.Name}.object(with, given, tool.Schema, nil))
	if err != nil {
		with.fail("its parameters cannot be stored: %v", err)
	}
	s.With = encoded
}

// readMain checks the value of one of the callKeys. It returns its text, and the value as the tool is to get it.
func readMain(key string, v value) (string, value) {
	if key == "remember" {
		if v.is(document.Map) {
			for _, pair := range v.Pairs {
				inputNames.check(v.entry(pair), pair.Key)
			}
		}
		return "", v
	}
	given := text.read(v)
	switch {
	case given == "" || template.Has(given):
	case key == "wait":
		v.Node = &document.Node{Line: v.Line, Text: duration.read(v).String()}
	case key == "run" && (checkRoutineName(given) != nil || strings.ContainsFunc(given, unicode.IsSpace)):
		v.fail("run starts a stored routine, and %.60q reads as a command; did you mean shell? "+
			"For a routine of that name, write tool: run_routine", given)
	case key == "run":
		linkedRoutine.read(v)
	}
	return given, v
}
