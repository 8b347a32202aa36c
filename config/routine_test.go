package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"golang.org/x/text/encoding/unicode"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// testTools has the built-in tools' parameters.
var testTools = func() (known []tools.Info) {
	for _, line := range []string{
		"echo text", "time zone", "read_file path", "list_dir path", "write_file path content", "apply_patch path old_string new_string replace_all",
		"http url method headers body", "shell command stdin", "agent prompt model until", "build_software spec language model until", "count n tags",
	} {
		words := strings.Fields(line)
		schema := &jsonschema.Schema{Type: "object", Required: words[1:2], Properties: map[string]*jsonschema.Schema{}}
		for _, name := range words[1:] {
			schema.Properties[name] = map[string]*jsonschema.Schema{
				"replace_all": {Type: "boolean"}, "n": {Type: "integer"}, "method": {Type: "string", Enum: []any{"GET", "POST"}},
				"headers": {Type: "object", AdditionalProperties: &jsonschema.Schema{Type: "string"}},
				"tags":    {Type: "array", Items: &jsonschema.Schema{Type: "string"}},
			}[name]
			if schema.Properties[name] == nil {
				schema.Properties[name] = &jsonschema.Schema{Type: "string"}
			}
		}
		known = append(known, tools.Info{Name: jobctx.ToolName(words[0]), Schema: schema})
	}
	return known
}()

const oneStep = "\nsteps: [{shell: ls}]\n"

func parse(text string) (jobctx.Routine, error) {
	return ParseRoutine([]byte(text), "/routines/r.yaml", testTools)
}

func mustParse(t *testing.T, text string) jobctx.Routine {
	t.Helper()
	r, err := parse(text)
	if err != nil {
		t.Fatalf("%.300q: %v", text, err)
	}
	return r
}

func asJSON(t *testing.T, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func mustRead(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestAWholeRoutine(t *testing.T) {
	got := mustParse(t, string(mustRead(t, "testdata/nightly.yaml")))
	want := jobctx.Routine{
		Name: "nightly", File: "/routines/r.yaml", Schedule: "0 2 * * *", Timezone: "Europe/Berlin", Overlap: "skip", Catchup: "last", Queue: "default",
		Approval: &jobctx.Context{
			Autonomy: "strict", Tools: []jobctx.ToolName{"agent", "read_file", "list_dir", "apply_patch"},
			Rules: []jobctx.Rule{
				{Action: "allow", Tool: "shell", Pattern: "go test *"}, {Action: "allow", Tool: "shell", Pattern: "git commit *"},
				{Action: "ask", Tool: "shell", Pattern: "./deploy.sh *"},
				{Action: "deny", Tool: "shell", Pattern: "./deploy.sh production*", Reason: "only people release to production"},
			},
			Scopes:     jobctx.Scopes{Network: []string{"*.example.com", "@packages"}, Secrets: []string{"DEPLOY_TOKEN"}},
			AskTimeout: jobctx.Duration(23 * time.Hour), Expires: time.Date(2027, 6, 30, 22, 0, 0, 0, time.UTC),
		},
		Work: jobctx.Work{
			Inputs: jobctx.Vars{"branch": "main"}, Workspace: "/routines/api", Timeout: jobctx.Duration(time.Hour), Model: "anthropic/NAME",
			Budget: jobctx.Budget{Turns: 40, Tokens: 500000},
			Steps: []jobctx.Step{
				{ID: "test", Tool: "shell", With: []byte(`{"command":"go test ./..."}`), MayFail: true},
				{
					ID: "fix", If: jobctx.Condition{Step: "test", State: "failed"}, Tool: "agent",
					With:  []byte(`{"prompt":"Fix the code so that these tests pass: ${{ steps.test.output }}","until":"go test ./..."}`),
					Limit: &jobctx.Context{Rules: []jobctx.Rule{{Action: "deny", Tool: "apply_patch", Pattern: "*_test.go"}}},
				},
				{ID: "commit", If: jobctx.Condition{Step: "fix", State: "succeeded"}, Tool: "shell", With: []byte(`{"command":"git commit -am \"Fix the tests\""}`)},
				{If: jobctx.Condition{Step: "commit", State: "succeeded"}, Tool: "shell", With: []byte(`{"command":"./deploy.sh staging"}`), Secrets: []string{"DEPLOY_TOKEN"}, Retries: 2},
				{Tool: "echo", With: []byte(`{"text":"checked ${{ inputs.branch }}"}`)},
			},
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %s\nwant %s", asJSON(t, got), asJSON(t, want))
	}
}

// savedForms returns a file as various editors would save it.
func savedForms(t *testing.T, clean string) map[string]string {
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		encoded, err := unicode.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	return map[string]string{
		"byte-order mark": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE": utf16(unicode.LittleEndian, unicode.UseBOM), "UTF-16BE": utf16(unicode.BigEndian, unicode.UseBOM),
		"no final newline": strings.TrimSpace(clean),
		"document marks":   "%YAML 1.2\n# hello\n---\n" + clean + "...\n---\n",
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "name: 夜間 <b>é😀\nsteps:\n  - shell: |\n      a\n      \tb\n    may_fail: true\n"
	want := mustParse(t, clean)
	if got := string(want.Steps[0].With); got != `{"command":"a\n\tb\n"}` {
		t.Fatalf("the block scalar is %s", got)
	}
	forms := savedForms(t, clean)
	forms["JSON"] = "{\n\t\"$schema\": \"s.json\",\n\t\"name\": \"夜間 <b>\\u00e9\\ud83d\\ude00\",\n\t\"steps\": [{\"shell\": \"a\\n\\tb\\n\", \"may_fail\": true}]\n}"
	for form, text := range forms {
		if got := mustParse(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %s", form, asJSON(t, got))
		}
	}
}

func TestFilesAsPeopleTypeThem(t *testing.T) {
	t.Setenv("HOME", "/home/a b")
	for typed, clean := range map[string]string{
		"overlap: QUEUE\ncatchup: All\napproval: {autonomy: Supervised, exec: HOST}": "overlap: queue\ncatchup: all\napproval: {autonomy: supervised, exec: host}",
		"timeout: 2d\njitter: 90s\ncatchup_window: 1h 30m":                           "timeout: 48h\njitter: 1m30s\ncatchup_window: 90m",
		"approval:\n  tools: shell\n  network: Example.COM\n  rules: {deny: http}":   "approval: {tools: [shell], network: [example.com], rules: [{deny: http}]}",
		"approval:\n  rules:\n  - allow: [shell(a), shell(b)]":                       "approval: {rules: [{allow: shell(a)}, {allow: shell(b)}]}",
		"inputs:\n  v: 1.10\n  a: no\n  z: 007\n  h: 0x1F\n  e:\n  t: !!str 1":       `inputs: {v: "1.10", a: "no", z: "007", h: "0x1F", e: "", t: "1"}`,
		"name: 2024\nportable: Yes":                                                  "name: '2024'\nportable: true",
		"workspace: ~\napproval:\n  read: [~]\n  write: [~/x y, ../z]":               "workspace: /home/a b\napproval: {read: [/home/a b], write: [/home/a b/x y, /z]}",
		"timezone: america/new york\nat: 2027-03-14 02:30":                           "timezone: America/New_York\nat: 2027-03-14T07:00:00Z",
		"timezone: America/Santiago\napproval: {expires: 2027-09-04}":                "timezone: America/Santiago\napproval: {expires: '2027-09-05T04:00:00Z'}",
		"description: >-\n  a\n  b\ninputs:\napproval:":                              "description: a b",
		"description: \"a\tb\tc\"\nname: x":                                          `{description: "a\tb\tc", name: x,`,
		"description: a\tb\nname: y":                                                 `{description: "a\tb", name: y,`,
		"name:\t'x'\t# why\napproval:\t{tools:\t[echo,\ttime]}\t":                    "name: x\napproval: {tools: [echo, time]}",
		"inputs: {a:b, c:1:2}":                                                       `inputs: {a: b, c: "1:2"}`,
		"description: a\u2028b\u009d # c\u0085name: x":                               `description: "a\u2028b\u009d"`,
		"webhook: {secret: S}":                                                       "webhook: {secret: S}\ninputs: {body: '', event: ''}",
		"steps:\n- &a\n  shell: ls\n  retries: 2\n  env: &e {A: b}\n- <<: *a\n  retries: 3\n- <<: [{shell: pwd}, *a]\n- {shell: id, env: *e}": "steps: [{shell: ls, retries: 2, env: {A: b}}, {shell: ls, retries: 3, env: {A: b}}, {shell: pwd, retries: 2, env: {A: b}}, {shell: id, env: {A: b}}]",
		"steps:\n  shell: true\n  stdin: 1.10":                                                                 `steps: [{tool: shell, with: {command: "true", stdin: "1.10"}}]`,
		"steps: [{tool: http, with: {url: u, method: post, headers: {N: 1.0}}}]":                               `steps: [{tool: http, with: {url: u, method: POST, headers: {N: "1.0"}}}]`,
		"steps: [{tool: count, with: {n: '3', tags: 1}}]":                                                      `steps: [{tool: count, with: {n: 3, tags: ["1"]}}]`,
		"steps: [{id: шаг, shell: a}, {if: шаг.Failed, tool: apply_patch, with: {path: p, replace_all: yes}}]": "steps: [{id: шаг, shell: a}, {if: шаг.failed, tool: apply_patch, with: {path: p, replace_all: true}}]",
	} {
		if strings.HasPrefix(clean, "{") {
			typed, clean = typed+oneStep, clean+oneStep+"}"
		} else if !strings.HasPrefix(typed, "steps") {
			typed, clean = typed+oneStep, clean+oneStep
		}
		if got, want := mustParse(t, typed), mustParse(t, clean); !reflect.DeepEqual(got, want) {
			t.Errorf("%q:\ngot  %s\nwant %s", typed, asJSON(t, got), asJSON(t, want))
		}
	}
}

func TestValuesThatMustStayApart(t *testing.T) {
	r := mustParse(t, `
timeout: none
steps:
  - {shell: a, limit: {write: [], tools: []}}
  - {shell: a, limit: {write: [out, "*"]}}
  - {tool: mcp.s.t, with: {n: 1.5, s: "1", b: true, l: [null, 007]}}
  - {tool: http, with: {url: u, headers: {A: "${{ secrets.S }}"}}}`)
	got := asJSON(t, []any{r.Name, r.Overlap, r.Approval, r.Timeout == jobctx.NoTimeout, r.Steps[0].Limit, r.Steps[1].Limit, r.Steps[2].With})
	if want := `["r","",null,true,{"tools":[],"write":[]},{"write":["out","*"]},{"b":true,"l":[null,"007"],"n":1.5,"s":"1"}]`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestFaultsNameTheirPlaceAndCause(t *testing.T) {
	for _, tt := range [][2]string{
		{"名前: x", `1: 名前: unknown key "名前"; the choices are`},
		{"\nshedule: '@daily'", `2: shedule: unknown key "shedule"; did you mean schedule?`},
		{"approval:\n  rules:\n    - denny: shell", `3: approval.rules[1].denny: unknown key "denny"; did you mean deny?`},
		{"approval:\n  rules:\n    - deny: shel(rm *)", "3: approval.rules[1].deny: unknown tool \"shel\"; did you mean shell?"},
		{"approval:\n  rules:\n    - deny: http\n      allow: shell", "3: approval.rules[1]: a rule has exactly one"},
		{"approval:\n  rules:\n    - deny:\n    - allow: shell", "3: approval.rules[1].deny: it has no value"},
		{"approval: {tools: [read_fil]}", "did you mean read_file?"},
		{"approval: {tools: [shell(ls)]}", "under rules"},
		{"approval: {autonomy: supervized}", "did you mean supervised?"},
		{"approval: {network: ['https://a.example/x']}", "did you mean a.example?"},
		{"approval: {network: ['a:70000']}", "host:port"},
		{"approval: {write: [logs/*]}", "wildcard"},
		{"approval: {expires: soon}", "not a date"},
		{"schedule: * * * * *", "1: schedule: to YAML, a value that starts with * is an alias"},
		{"name: x\nschedule: */5 * * * *", "2: schedule: to YAML, a value that starts with * is an alias"},
		{"schedule: @daily", "1: schedule: YAML lets no value start with @"},
		{"approval:\n  network:\n    - *.example.com", "3: to YAML, a value that starts with *"},
		{"schedule: 0 0 30 2 *", "never fires"},
		{"schedule: '@daily'\nat: 2027-01-01T00:00:00Z", "2: at: a routine has either"},
		{"timezone: Mars/Base", "1: timezone: unknown time zone"},
		{"timeout: 30", "such as 90s"},
		{"timeout: 0s", "write none"},
		{"queue: a b", "1: queue:"},
		{"name: a/b", "no slashes"},
		{"name: " + strings.Repeat("é", 101), "200 bytes"},
		{"inputs: {a-b: 1, A_B: 2}", "$INPUT_A_B"},
		{"webhook:", "1: webhook: expected keys"},
		{"name:\u00a0x\n# a comment\nqueue: q", "1: this line has a no-break space"},
		{"approval:\n  write: ~", "2: approval.write: to YAML a bare ~ means nothing"},
		{"workspace: null", "1: workspace: to YAML null means nothing"},
		{"approval:\n\ttools: [shell]", "2: tools: this line is indented with a tab"},
		{"approval:\n  tools: [shell]\n  \texec: host", "3: exec: this line is indented with a tab"},
		{"name: a\nname: b", "2: name: this key is repeated, and was first given on line 1"},
		{"name: a\n---\nname: b", "3: a second document"},
		{"name: a\ndescription: caf\xe9", "2: this is not UTF-8"},
		{"n\x00a\x00", "1: this looks like UTF-16 with no byte-order mark"},
		{"approval: {tools:[shell]}", "1: approval: a key needs a space"},
		{"approval: {read: [a, -]}", "a lone - needs quotes"},
		{"name: &a [*a]", "no anchor &a is complete"},
		{"{\n\"steps\": [],\n\"steps\": []}", "3: steps: this key is repeated"},
		{"{\n\"steps\": [\n{\"shel\": \"a\"}]}", "3: steps[1].shel:"},
		{"steps: []", "at least one step"},
		{"steps:\n- ls -l", `did you mean shell: "ls -l"?`},
		{"steps:\n- shell:ls", `did you mean shell: "ls"?`},
		{"steps:\n- tool:echo", `did you mean tool: "echo"?`},
		{"steps:\n- scp a:b c", `did you mean shell: "scp a:b c"?`},
		{"steps:\n- shell:ls\n  retries: 2", "2: a key needs a space after its colon"},
		{"name:x", "1: a key needs a space after its colon"},
		{"approval:\n  rules:\n  - deny:http", "3: approval.rules[1]: expected keys with values, and found \"deny:http\": a key needs a space"},
		{"steps:\n  - shell: |\n    echo a\n    echo b", "3: this line is not indented enough for the block of text that starts on line 2"},
		{"steps:\n  - shell: |\n  echo a\n  - shell: ls", "3: this line is not indented enough"},
		{"steps:\n  - shell: |\n      cat <<E\n\n      a\nE\n", "6: this line is not indented enough"},
		{"steps:\n  - shell: >-\n        a\n      b\n", "4: this line is not indented enough"},
		{"description: |\nhello", "2: this line is not indented enough"},
		{"steps:\n- run: ls -l", "did you mean shell?"},
		{"steps:\n- id: a", "needs one of shell"},
		{"steps:\n- shell: a\n  agent: b", "3: steps[1].agent: this step already has shell"},
		{"steps:\n- shell: a\n  until: b", "only beside agent"},
		{"steps:\n- shell: echo a: b", `2: shell: a value that holds ": " needs quotes`},
		{"steps:\n- shell: &a # why\n    ! grep a b", "is a tag"},
		{"inputs: {a:'b'}", "1: a key needs a space"},
		{"steps:\n- shell: ! grep a b", "is a tag"},
		{"steps:\n- shell: [ -f a ] && b", "quotes"},
		{"steps:\n- shell: &> out ls", "quotes"},
		{"steps:\n- shell: echo ${{ inputs.a }}", "2: steps[1].shell: shell text takes no ${{ }}, so that data never becomes code: set it under env:"},
		{"steps:\n- agent: a\n  until: ${{ inputs.a }}", "3: steps[1].until: shell text takes no"},
		{"steps:\n- tool: build_software\n  with:\n    spec: a\n    until: ${{ inputs.a }}", "5: steps[1].with.until: shell text takes no"},
		{"steps:\n- tool: echo\n  with: {text: ${{ inputs.a }}}", "needs quotes"},
		{"steps:\n- agent: ${{ inputs.brnch }}\ninputs: {branch: ''}", "did you mean branch?"},
		{"steps:\n- id: a\n  agent: ${{ steps.a.output }}", `unknown earlier step "a"`},
		{"steps:\n- shell: a\n  env: {T: '${{ secrets.T }}'}", "3: steps[1].env.T: a secret is filled in only in http headers"},
		{"steps:\n- {tool: http, with: {url: '${{ secrets.T }}'}}", "only in http headers"},
		{"steps:\n- {id: a, shell: a}\n- {id: a, shell: a}", "3: steps[2].id: an earlier step has"},
		{"steps:\n- {id: a, shell: a}\n- {if: a.faild, shell: a}", "did you mean failed?"},
		{"steps:\n- {shell: a, env: {A-B: c}}", "not a valid name"},
		{"steps:\n- {tool: echo, with: {txt: a}}", "did you mean text?"},
		{"steps:\n- tool: echo", `2: steps[1]: echo needs the parameter "text"`},
		{"steps:\n- {tool: count, with: {n: many}}", "not a number"},
		{"steps:\n- shell: a\n  limit:\n    write:", "4: steps[1].limit.write: it has no value: write []"},
	} {
		text := tt[0]
		if !strings.Contains(text, "steps") {
			text += oneStep
		}
		r, err := parse(text)
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), tt[1]) || strings.Contains(err.Error(), "\n") || r.Steps != nil {
			t.Errorf("%q:\ngot  %v\nwant %s", text, err, tt[1])
		}
	}
	_, err := parse("steps: [{shel: a}]\nnme: x")
	if want := "/routines/r.yaml:1: steps[1].shel: unknown key \"shel\"; did you mean shell?\n/routines/r.yaml:2: nme:"; err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("two faults give %v", err)
	}
}

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestLimits(t *testing.T) {
	rules := func(count int) string {
		return "approval:\n  rules:\n" + numbered("  - allow: shell(tool%d *)\n    reason: why\n", count)
	}
	steps := func(count int) string { return "steps:\n" + numbered("- id: s%d\n  shell: ls\n", count) }
	if r := mustParse(t, rules(10000)+steps(1000)); len(r.Steps) != 1000 || len(r.Approval.Rules) != 10000 {
		t.Error("a file at the limits did not load whole")
	}
	bomb, mergeBomb, stairs := "a0: &a0 [x, x]\n", "a0: &a0 {k: v}\n", ""
	for i := range 33 {
		stairs += strings.Repeat(" ", i) + "k:\n"
	}
	for i := range 25 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
		mergeBomb += fmt.Sprintf("a%d: &a%[1]d {x: {<<: *a%d}, y: {<<: *a%[2]d}}\n", i+1, i)
	}
	for name, tt := range map[string][2]string{
		"size":         {strings.Repeat("#", 1<<20) + oneStep, "1 MiB"},
		"steps":        {steps(1001), "limit of 1,000"},
		"rules":        {rules(10001) + oneStep, "10,000 rules"},
		"shell text":   {"steps:\n- shell: " + strings.Repeat("a", 100<<10+1), "100 KiB"},
		"brackets":     {"a: " + strings.Repeat("[", 1<<20-3), "32 levels"},
		"dashes":       {strings.Repeat("- ", 500000), "32 levels"},
		"indentation":  {stairs, "32 levels"},
		"JSON":         {`{"a":` + strings.Repeat("[", 40) + strings.Repeat("]", 40) + "}", "32 levels"},
		"alias bomb":   {bomb, "aliases expanded"},
		"merge bomb":   {mergeBomb, "aliases expanded"},
		"long aliases": {"a: &a " + strings.Repeat("x", 100000) + "\nb: [" + strings.Repeat("*a, ", 20) + "]", "aliases expanded"},
		"keys":         {numbered("k%d: v\n", 80000), "2,000 keys"},
		"empty values": {strings.Repeat("-\n", 500000), "more values"},
		"values":       {"a: [" + strings.Repeat("1,", 500000) + "]", "more values"},
		"anchors":      {"a: " + strings.Repeat("&a ", 300000), "r.yaml:1: a: "},
		"aliases":      {"a: " + strings.Repeat("*a ", 300000), "r.yaml:1: a: "},
		"tags":         {"a: " + strings.Repeat("!!str ", 150000), "r.yaml:1: a: "},
		"quotes":       {"a: " + strings.Repeat("'' ", 300000), "r.yaml:1: a: "},
		"marks":        {strings.Repeat("---\n", 250000), "more values"},
		"comments":     {strings.Repeat("#\n", 500000), "50,000 comments"},
		"long key":     {strings.Repeat("k", 50000) + ": [" + strings.Repeat("1,", 30000) + "]", "more values"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := parse(tt[0])
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), tt[1]) {
			t.Errorf("%s: error = %.300v, want it to mention %q", name, err, tt[1])
		}
		if spent := (after.TotalAlloc - before.TotalAlloc) >> 20; spent > 150 || tt[1] == "r.yaml:1: a: " && spent > 20 {
			t.Errorf("%s: refusing it allocated %d MiB", name, spent)
		}
	}
}

func TestBackslashes(t *testing.T) {
	for _, text := range []string{`"C:\Users\x"`, `"C:\Users\somebody"`, `"C:\xampp"`, `"C:\users\bob"`, `"grep \d+"`} {
		for _, rest := range []string{"", oneStep} {
			_, err := parse("name: a\ndescription: " + text + rest)
			if err == nil || !strings.Contains(err.Error(), ":2: description: within double quotes a backslash") {
				t.Errorf("%s gives %v", text, err)
			}
		}
	}
	for text, want := range map[string]string{
		`'C:\Users\x'`: `C:\Users\x`, `C:\Users\x`: `C:\Users\x`, `"C:\\Users\\x"`: `C:\Users\x`, `"\x41\u00e9\U0001F600"`: "Aé😀",
		`echo "\Users"`: `echo "\Users"`, "|-\n  \"\\x\"": `"\x"`, `a # "\x"`: "a",
	} {
		if got := mustParse(t, "description: "+text+oneStep).Description; got != want {
			t.Errorf("%s is read as %q", text, got)
		}
	}
}

func TestAMissingFile(t *testing.T) {
	if _, err := LoadRoutine(filepath.Join(t.TempDir(), "absent.yaml"), nil); err == nil || !strings.Contains(err.Error(), "absent.yaml: cannot be read") {
		t.Errorf("a missing file gives %v", err)
	}
}

func FuzzParseRoutine(f *testing.F) {
	f.Add(mustRead(f, "testdata/nightly.yaml"))
	f.Add([]byte(`{"steps": [{"tool": "mcp.a.b", "with": {"a": [1, null]}}]}`))
	f.Add([]byte("steps:\n- &a {shell: !!str x}\n- <<: *a\n  ? stdin\n  : |\n    y\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := parse(string(data))
		if err == nil {
			if asJSON(t, r); len(r.Steps) == 0 || r.Approval.Validate() != nil {
				t.Errorf("loaded an invalid routine: %+v", r)
			}
		} else if fault, ok := errors.AsType[*Error](err); !ok || fault.Line < 1 {
			t.Errorf("the error has no line: %v", err)
		}
	})
}
