package builder

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRecipes(t *testing.T) {
	const unit = "import unittest\n"
	for want, files := range map[string]map[string]string{
		"no Go, Rust":       {"README": ""},
		"go test -v ./...":  {"go.mod": "", "a.py": "", "b.py": ""},
		"node --test":       {"package.json": `{"scripts":{"test":"echo no test specified"}}`, "a.test.js": "test('a', () => {})"},
		"no test file with": {"package.json": "{}", "a.test.js": "// test('later')\n", "a.js": "assert(1)"},
		"no test_*.py":      {"a.py": "", "node_modules/a.js": "", "node_modules/b.js": "", "env/pyvenv.cfg": "", "env/test_x.py": unit},
		"no test*.sh":       {"a.sh": "echo", "test.sh": "#!/bin/sh\n# later\n"},
		"bash tests/a.sh":   {"tests/a.sh": "true"},

		".venv/bin/python -m pytest": {"test_a.py": "def test_a(): pass", ".venv/bin/python": ""},
		"python3 -m unittest discover && python3 -m unittest discover -s tests": {"p/__init__.py": "", "p/test_a.py": unit, "tests/test_b.py": unit},
	} {
		dir := t.TempDir()
		for name, text := range files {
			_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if r, err := choose(t.Context(), dir, ""); err != nil || r.Test != want && !strings.Contains(r.Lacks, want) {
			t.Errorf("%v: got %+v, %v; want %q", files, r, err, want)
		}
	}
}

func TestSkippedTestsAreNoTests(t *testing.T) {
	for _, tt := range []struct{ language, none, some string }{
		{"go", "--- SKIP: TestA (0.00s)\nPASS\nok  \tp\t0.1s", "--- PASS: TestA (0.00s)"},
		{"rust", "test result: ok. 0 passed; 0 failed; 1 ignored", "test result: ok. 10 passed; 0 failed"},
		{"node", "# tests 1\n# pass 0\n# skipped 1", "Tests:       3 passed, 3 total"},
		{"python", "Ran 2 tests in 0.001s\n\nOK (skipped=2)", "Ran 2 tests in 0.001s\n\nOK (skipped=1)"},
		{"python", "=== 2 skipped in 0.01s ===", "=== 1 passed, 2 skipped in 0.01s ==="},
	} {
		if ran := languageNamed(tt.language).ranTests; ran(tt.none) || !ran(tt.some) {
			t.Errorf("%s: %q counts: %v; %q counts: %v", tt.language, tt.none, ran(tt.none), tt.some, ran(tt.some))
		}
	}
}
