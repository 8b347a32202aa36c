package builder

import (
	"context"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/remit-run/remit/internal/buildspec"
	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/shellword"
)

// A recipe is how to check one project. Its commands are shell text that goes through the gate.
// A model chose the names of the files, so they are quoted in it.
type recipe struct {
	Language string `json:"language,omitzero"`
	Build    string `json:"build,omitzero"`
	Test     string `json:"test,omitzero"`
	// Silent is set if the tests are a plain script, which prints no count of them.
	Silent bool `json:"silent,omitzero"`
	// Lacks, if set, says why the project fails without any command being run.
	Lacks string `json:"lacks,omitzero"`
}

// A language is a kind of project that the builder can check.
type language struct {
	name buildspec.Language
	// manifests are files at the top of such a project, and sources match its code.
	manifests, sources []string
	// advice tells a model what the check will be.
	advice string
	recipe func(*project) recipe
	// ranTests reports whether the output of a successful run shows a test that passed. Nil means that success does.
	ranTests func(output string) bool
}

var languages = []*language{
	{
		name: buildspec.Go, manifests: []string{"go.mod", "go.work"}, sources: []string{"*.go"},
		advice: "Write go.mod. The check is `go build` and `go test` of ./...",
		recipe: func(*project) recipe {
			return recipe{Build: "go build -buildvcs=false -o /dev/null ./...", Test: "go test -v ./..."}
		},
		ranTests: regexp.MustCompile(`--- PASS: `).MatchString,
	},
	{
		name: buildspec.Rust, manifests: []string{"Cargo.toml"}, sources: []string{"*.rs"},
		advice: "Write Cargo.toml. The check is `cargo build` and `cargo test`.",
		recipe: func(*project) recipe {
			return recipe{Build: "cargo build --workspace", Test: "cargo test --workspace"}
		},
		ranTests: regexp.MustCompile(`test result: ok\. [1-9]`).MatchString,
	},
	{
		name:      buildspec.Node,
		manifests: []string{"package.json"}, sources: []string{"*.js", "*.mjs", "*.cjs", "*.ts"},
		advice: "The check is `npm run build` if package.json has that script, then `npm test` if it has that one, " +
			"or else `node --test`. " +
			"Use a test runner that prints how many tests passed, such as node:test. " +
			"Install any dependencies yourself.",
		recipe:   nodeRecipe,
		ranTests: regexp.MustCompile(`(?m)^(#|ℹ) pass +[1-9]|\b[1-9]\d* (tests? )?pass(ed|ing)\b`).MatchString,
	},
	{
		name: buildspec.Python, manifests: []string{"pyproject.toml", "setup.py", "requirements.txt"},
		sources: []string{"*.py"},
		advice: "Name tests test_*.py, at the top or in tests/. " +
			"If they all use unittest the check is `python3 -m unittest discover`, and otherwise " +
			"pytest, which may not be installed. Install any dependencies in .venv, whose Python is then used.",
		recipe: pythonRecipe, ranTests: pythonRanTests,
	},
	{
		name: buildspec.Bash, sources: []string{"*.sh", "*.bash", "*.bats"},
		advice: "Name tests test*.sh or *_test.sh. The check is `bash -n` of every .sh file, then each test, " +
			"run from the top, which must exit with 0.",
		recipe: bashRecipe,
	},
}

func languageNamed(name string) *language {
	for _, l := range languages {
		if l.name == buildspec.LanguageNamed(name) {
			return l
		}
	}
	return nil
}

// choose returns the check for a workspace as it is now. With no name, it tells the language from the files.
func choose(ctx context.Context, workspace, name string) (recipe, error) {
	p, err := survey(ctx, workspace)
	if err != nil {
		return recipe{}, err
	}
	defer func() { _ = p.root.Close() }()
	l := languageNamed(name)
	if l == nil {
		l = detect(p)
	}
	if l == nil {
		return recipe{Lacks: "The workspace holds no Go, Rust, Node, Python or bash project."}, nil
	}
	r := l.recipe(p)
	r.Language = string(l.name)
	return r, nil
}

// detect goes by a manifest or, failing that, by the most files.
func detect(p *project) (found *language) {
	most := 0
	for _, l := range languages {
		if slices.ContainsFunc(l.manifests, p.has) {
			return l
		}
		if n := len(p.named(l.sources...)); n > most {
			found, most = l, n
		}
	}
	return found
}

var (
	nodeTestName = regexp.MustCompile(`(?i)test|spec`)
	nodeComment  = regexp.MustCompile(`(?m)^\s*//.*|(?s:^\s*/\*.*?\*/)`)
	nodeTest     = regexp.MustCompile(
		`(^|[^\w.])(test|it|expect|assert)(\.\w+)*\s*\(|require\(['"](node:)?(test|assert)['"]\)(\.\w+)*\(`)
)

func nodeRecipe(p *project) recipe {
	var manifest struct{ Scripts struct{ Build, Test string } }
	if text := p.text("package.json"); text != "" && json.Unmarshal([]byte(text), &manifest) != nil {
		return recipe{Lacks: "package.json is not valid."}
	}
	// Node counts any file that it can load as a test that passed.
	sources := p.named("*.js", "*.mjs", "*.cjs", "*.jsx", "*.ts", "*.mts", "*.cts", "*.tsx")
	asserts := func(name string) bool { return nodeTest.MatchString(nodeComment.ReplaceAllString(p.text(name), "")) }
	if !slices.ContainsFunc(sources, func(name string) bool {
		return nodeTestName.MatchString(name) && asserts(name)
	}) {
		return recipe{
			Lacks: "The project has no test file with a test in it, and a project with no tests does not pass.",
		}
	}
	script, direct := strings.CutPrefix(manifest.Scripts.Test, "node ")
	r := recipe{Test: "node --test", Silent: direct && slices.Contains(sources, path.Clean(script)) &&
		asserts(path.Clean(script))}
	if manifest.Scripts.Build != "" {
		r.Build = "npm run build"
	}
	if test := manifest.Scripts.Test; test != "" && !strings.Contains(test, "no test specified") {
		r.Test = "npm test"
	}
	return r
}

var (
	importsUnittest = regexp.MustCompile(`(?m)^\s*(import [\w., ]*\bunittest\b|from unittest import [^\n]*TestCase)`)
	needsPytest     = regexp.MustCompile(`(?m)^\s*(import|from) pytest\b|^(async )?def test`)
	pytestPassed    = regexp.MustCompile(`\b[1-9]\d* passed\b`)
	unittestSummary = regexp.MustCompile(`Ran (\d+) tests? in [^\n]*\s+OK(?: \(skipped=(\d+))?`)
)

func pythonRecipe(p *project) recipe {
	tests := p.named("test*.py", "*_test.py")
	if tests == nil {
		return recipe{Lacks: "The project has no test_*.py, and a project with no tests does not pass."}
	}
	python := "python3"
	if p.has(".venv/bin/python") {
		python = ".venv/bin/python"
	}
	// By default Python trusts old bytecode if a repair kept the file's size and came within a second.
	r := recipe{
		Build: python + ` -m compileall -q -f --invalidation-mode checked-hash -x '/(\.[^/]+|venv|node_modules)/' .`,
		Test:  python + " -m pytest",
	}
	if p.named("conftest.py", "pytest.ini") != nil || slices.ContainsFunc(tests, func(name string) bool {
		text := p.text(name)
		return needsPytest.MatchString(text) || !importsUnittest.MatchString(text)
	}) {
		return r
	}
	// Discovery enters only packages, so any other folder of tests needs a run of its own.
	var runs []string
	for _, name := range tests {
		dir, run := path.Dir(name), python+" -m unittest discover"
		for up := dir; up != "."; up = path.Dir(up) {
			if !p.has(up + "/__init__.py") {
				run += " -s " + shellword.Path(dir)
				break
			}
		}
		if !strings.HasPrefix(path.Base(name), "test") {
			run += " -p '*_test.py'"
		}
		runs = distinct.Append(runs, run)
	}
	r.Test = strings.Join(runs, " && ")
	return r
}

func pythonRanTests(output string) bool {
	return pytestPassed.MatchString(output) ||
		slices.ContainsFunc(unittestSummary.FindAllStringSubmatch(output, -1), func(m []string) bool {
			ran, _ := strconv.Atoi(m[1])     // it is digits
			skipped, _ := strconv.Atoi(m[2]) // or none
			return ran > skipped
		})
}

var shellCode = regexp.MustCompile(`(?m)^\s*[^#\s]`)

func bashRecipe(p *project) recipe {
	var parses, tests []string
	byName := p.named("test*.sh", "*[_.-]test.sh", "*[_.-]tests.sh")
	for _, name := range p.named("*.sh", "*.bash") {
		parses = append(parses, "bash -n "+shellword.Path(name))
		dir := path.Dir(name)
		if (slices.Contains(byName, name) || byName == nil && (dir == "test" || dir == "tests")) &&
			shellCode.MatchString(p.text(name)) {
			tests = append(tests, "bash "+shellword.Path(name))
		}
	}
	for _, name := range p.named("*.bats") {
		if strings.Contains(p.text(name), "@test") {
			tests = append(tests, "bats "+shellword.Path(name))
		}
	}
	if tests == nil {
		return recipe{Lacks: "The project has no test*.sh or *_test.sh with a command in it, " +
			"and a project with no tests does not pass."}
	}
	return recipe{Build: strings.Join(parses, " && "), Test: strings.Join(tests, " && ")}
}
