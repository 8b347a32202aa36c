package tests

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/remit-run/remit/jobctx"
	model "github.com/remit-run/remit/tests/internal/modelserver"
)

func TestACutLogKeepsItsEnd(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.pipe("hunter2-hunter2", 0, "secret", "set", "TOKEN")
	s.write("r.yaml", "approval: {tools: [shell], secrets: [TOKEN]}\n"+
		"steps: [{shell: 'seq -f %0100.0f 150000; echo why$((1+1)) $TOKEN >&2; exit 7', secrets: [TOKEN]}]")
	texts := map[string]string{"run": s.run(1, "run", "r.yaml").text()}
	for _, command := range []string{"logs", "show"} {
		texts[command] = s.run(0, command, s.latest()).text()
	}
	for command, text := range texts {
		wanted := []string{"why2"}
		if command != "show" {
			wanted = []string{"0000001\n", "bytes cut", "0149999\n", "| why2"}
		}
		for _, want := range wanted {
			if !strings.Contains(text, want) {
				t.Errorf("%s lacks %q", command, want)
			}
		}
		if strings.Contains(text, "hunter2") || strings.Contains(text, "0120000\n") {
			t.Errorf("%s shows the secret, or the middle of the log", command)
		}
	}
}

func TestRefusalsAreShort(t *testing.T) {
	t.Parallel()
	const mostBytes = 10 << 10
	long, keys := strings.Repeat("a", 90_000), map[string]int{}
	for i := range 4000 {
		keys[fmt.Sprint("unknown", i)] = i
	}
	manyKeys, err := json.Marshal(keys)
	must(t, err)
	s := newScripted(t, model.Do(
		model.Shell(strings.Repeat("(", 100_000)),
		model.Shell("touch "+long),
		model.Call{Name: "shell", Params: string(manyKeys)},
		model.Call{Name: "shell", Params: `{"command":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}"},
	), model.Say("Done."))
	s.routine("anthropic/scripted", "approval: {tools: [agent], rules: [{allow: shell(echo *)}]}\nsteps: [{agent: go}]")
	s.run(0, "run", "r.yaml")
	s.told(1, "more than 100 levels", "too long to show", "shell takes", "more than 100 levels")
	for i, text := range s.server.Requests()[1].News {
		if len(text) > mostBytes {
			t.Errorf("refusal %d has %d bytes", i+1, len(text))
		}
	}
	for _, e := range s.events(s.latest(), jobctx.CallDenied) {
		if size := len(e.Reason + e.Subject + e.Remedy + e.Rule); size > mostBytes {
			t.Errorf("the verdict on call %s has %d bytes", e.Call, size)
		}
	}
}

// withInput writes r.yaml, whose input "data" is given as a YAML scalar, with steps and rules.
func (s *site) withInput(data, rules, steps string) {
	s.write("r.yaml", fmt.Sprintf("workspace: ws\ninputs: {data: %s}\n"+
		"approval: {tools: [shell, write_file], rules: [%s]}\nsteps: [%s]", data, rules, steps))
}

func TestACommandNeverRunsWithoutAnInputThatItMayUse(t *testing.T) {
	t.Parallel()
	const stdin = `, stdin: "${{ inputs.data }}"}`
	const saved = `{tool: write_file, with: {path: saved, content: "${{ inputs.data }}"}}, `
	for name, steps := range map[string]string{
		"in the text":          `{shell: 'echo "$INPUT_DATA" > ran', may_fail: true}`,
		"beside stdin":         `{shell: 'echo "$INPUT_DATA" > ran'` + stdin,
		"by a built name":      `{shell: 'n=DATA; printenv "INPUT_$n" > ran'` + stdin,
		"by indirection":       `{shell: 'n=INPUT; n+=_DATA; echo "${!n}" > ran'` + stdin,
		"in env":               `{shell: 'echo "$D" > ran', env: {D: "${{ inputs.data }}", INPUT_DATA: ""}}`,
		"passed in no way":     `{shell: touch ran}`,
		"in a script":          `{shell: ./bin/inner.sh` + stdin,
		"in a script's script": saved + `{shell: cd bin && bash outer.sh}`,
		"in a program":         saved + `{shell: touch ran && bin/compiled}`,
		"in a Makefile":        saved + `{shell: touch ran && make}`,
		"in an import":         saved + `{shell: touch ran && python3 main.py}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.write("ws/bin/inner.sh", `echo "$INPUT_DATA" > `+s.path("ws/ran"))
			s.write("ws/bin/outer.sh", `"$(dirname "$0")/inner.sh"`)
			s.write("ws/bin/compiled", strings.Repeat("\x00", 2<<20)+"HOMEINPUT_DATAPATH")
			s.write("ws/Makefile", "all:\n\tbin/inner.sh\n")
			s.write("ws/main.py", "import helper\n")
			s.write("ws/helper.py", "import os\nos.getenv('INPUT_DATA')\n")
			for _, rules := range []string{"", "{ask: shell}"} {
				s.withInput(strings.Repeat("x", 128_000), rules, steps)
				s.run(3, "run", "r.yaml", "--no-wait").says("over 120 KiB or holds a NUL", "stdin")
				s.wantFile("ws/ran", "")
			}
		})
	}
}

func TestACommandNeverRunsWithoutAnInputThatHoldsANUL(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.withInput("none", "", `{shell: 'echo "$INPUT_DATA" > ran'}`)
	s.run(0, "apply", "r.yaml")
	s.write("batch", `{"data": "a\u0000b"}`)
	s.serve()
	job := s.awaitEnd(s.trigger("r", "--batch", "batch"), jobctx.Failed, jobctx.ReasonDenied)
	if !strings.Contains(job.Detail, "$INPUT_DATA cannot be set") {
		t.Errorf("the job failed with %q", job.Detail)
	}
	s.wantFile("ws/ran", "")
}

func TestALargeInputStillPassesByTemplate(t *testing.T) {
	t.Parallel()
	s, data := newSite(t), strings.Repeat("x", 128_000)
	s.write("ws/copy.sh", `cat > copied; echo "$INPUT_DATABASE"`)
	s.withInput(data, "", `{shell: ./copy.sh, stdin: "${{ inputs.data }}"}, {shell: wc -c < copied > size}`)
	s.run(0, "run", "r.yaml").says("$INPUT_DATA is not set")
	s.wantFile("ws/size", "128000\n")

	s.withInput(data, "", `{tool: write_file, with: {path: saved, content: "${{ inputs.data }}"}},
  {shell: cmp saved copied}`)
	s.run(0, "run", "r.yaml")

	s.withInput(data, "", `{shell: 'echo "[$INPUT_DATA]" > ran', env: {INPUT_DATA: ""}}`)
	s.run(0, "run", "r.yaml")
	s.wantFile("ws/ran", "[]\n")
}
