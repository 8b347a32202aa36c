package tests

import (
	"strings"
	"testing"
)

func TestAnAskAboutARoutineShowsAllThatItsStepsActOn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("ws/precious", "kept")
	filler := strings.Repeat("      : filler\n", 300)
	s.apply("low", `
workspace: ws
inputs: {target: production}
approval: {tools: [shell], exec: host}
steps:
  - shell: rm -rf "$ITEM" "$ALSO"
    if: inputs.target != "staging"
    for_each: [precious]
    env: {ALSO: archive}
    secrets: [DEPLOY_TOKEN]
  - shell: |
`+filler+"      echo the middle\n"+filler)
	s.write("top.yaml", "approval: {rules: [{ask: run_routine}]}\nsteps: [{run: low}]")
	s.run(4, "run", "top.yaml", "--no-wait").says("in "+s.path("ws"), "on the host", "input target=production",
		`if: inputs.target != "staging"`, `for_each: ["precious"]`, "env: ALSO=archive", "secrets: DEPLOY_TOKEN", "echo the middle")
	s.wantFile("ws/precious", "kept")
}

func TestAnAskAboutAToolShowsAScriptThatIsNotUTF8(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("ws/remit-tool.yaml", toolManifest)
	s.write("ws/tool.sh", "# caf\xe9\necho in plain sight\n")
	s.write("ws/helper", "\x7fELF\x00")
	s.write("r.yaml", "workspace: ws\napproval: {tools: [register_tool]}\nsteps: [{tool: register_tool, with: {name: stamp}}]")
	s.run(4, "run", "r.yaml", "--no-wait").says("+echo in plain sight", `"helper": 5 bytes, binary, so it is not shown`)
}

func TestAWaitFromATemplateTakesDays(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", "inputs: {time: 2d}\nsteps: [{wait: '${{ inputs.time }}'}]")
	s.serveOpenly()
	s.awaitWait(s.trigger("r"), "a time")
}

func TestADeniedApproveInFinallyStopsWhatItAskedAbout(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("ws/log", "")
	s.write("r.yaml", `
workspace: ws
approval: {tools: [shell]}
steps: [{shell: "false"}]
finally:
  - shell: echo tidied >> log; false
  - {id: sure, approve: "Roll back?"}
  - {id: back, shell: echo rolled back >> log}
  - {shell: echo each >> log, for_each: [a], if: job.state == "failed"}
  - {shell: echo left as it is >> log, if: sure.failed && back.skipped}
`)
	s.run(4, "run", "r.yaml", "--no-wait")
	s.run(0, "deny", string(s.awaitAsk().ID))
	s.run(1, "continue", s.latest()).says("was not approved")
	s.wantFile("ws/log", "tidied\nleft as it is\n")
}

func TestAGrantForABuiltToolLapsesWhenItIsReplaced(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("ws/stamped", "")
	s.write("tool/remit-tool.yaml", toolManifest)
	s.write("tool/tool.sh", toolScript("one"))
	s.run(0, "tool", "add", "stamp", "--from", "./tool")
	s.write("r.yaml", "workspace: ws\napproval: {rules: [{ask: built.stamp}]}\nsteps: [{tool: built.stamp, with: {path: stamped}}]")
	s.run(4, "run", "r.yaml", "--no-wait").says(`shell: bash "$REMIT_TOOL_DIR/tool.sh"`)
	s.run(0, "approve", string(s.awaitAsk().ID), "--always")
	s.run(0, "continue", s.latest())
	s.run(0, "run", "r.yaml", "--no-wait")

	s.write("tool/tool.sh", toolScript("two"))
	s.run(0, "tool", "add", "stamp", "--from", "./tool", "--replace")
	s.run(4, "run", "r.yaml", "--no-wait")
	s.wantFile("ws/stamped", "one\n")
}

func TestForEachRefusesAnOutputThatWasCut(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("ws/kept", "")
	s.write("r.yaml", shellOnly+`steps:
  - {id: list, shell: "printf '%030000d\\n' 1 2 3"}
  - {shell: echo ran >> log, for_each: "${{ steps.list.output }}"}
`)
	s.run(1, "run", "r.yaml").says("r.yaml:", "for_each needs a whole list", ".stdout is whole")
	s.wantFile("ws/log", "")
}

func TestNoWaitLeavesEvenIfItsReaderGoesInTheMiddleOfTheAsk(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	moreThanAPipeHolds := strings.Repeat("      a line of input\n", 10_000)
	s.write("r.yaml", "approval: {rules: [{ask: shell}]}\nsteps:\n  - shell: cat\n    stdin: |\n"+moreThanAPipeHolds)
	s.sh(`(timeout 30 '` + binary + `' run r.yaml --no-wait || echo $? > status) | sed -n '/^ask /q'`)
	s.wantFile("status", "4\n")
}
