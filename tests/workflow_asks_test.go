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
