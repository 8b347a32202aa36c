package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-run/remit/jobctx"
)

func TestPathPatternsAsPeopleTypeThem(t *testing.T) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	link := filepath.Join(t.TempDir(), "home")
	if err != nil || os.Symlink(home, link) != nil {
		t.Fatal("no home folder could be made")
	}
	t.Setenv("HOME", link)
	for typed, want := range map[string]string{
		"read_file(~/.ssh/*)": "read_file(" + home + "/.ssh/*)", "list_dir(~)": "list_dir(" + home + ")", "write_file(~/)": "write_file(" + home + "/*)",
		"write_file(./out/)": "write_file(out/*)", "apply_patch(.//a//./*.go)": "apply_patch(a/*.go)", "read_file(//etc/)": "read_file(/etc/*)",
		"read_file(/)": "read_file(/*)", "read_file(./)": "read_file(*)", "list_dir(src/)": "list_dir(src) list_dir(src/*)", "*_file(./.env)": "*_file(.env)",
		"read_file(./~/a)": "read_file(~/a)",
		// These stay as they are.
		"list_dir(.)": "", "read_file(~$a.doc)": "", "write_file(*..)": "", "read_file(a..b/...)": "", "read_file": "",
		"shell(./a ../b//)": "", "*(./a ../b)": "", "http(GET https://a.example/)": "", "mcp.a.read_file(./a)": "",
	} {
		if want == "" {
			want = typed
		}
		block := fmt.Sprintf("{rules: [{deny: %q}]}", typed)
		r := mustParse(t, "approval: "+block+"\nsteps: [{shell: ls, limit: "+block+"}]")
		p, err := loadPolicy(t, "approval: "+block)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range []*jobctx.Context{r.Approval, r.Steps[0].Limit, p.Approval} {
			var got []string
			for _, rule := range c.Rules {
				got = append(got, rule.Target())
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%s is read as %q, want %s", typed, got, want)
			}
		}
	}
	for _, pattern := range []string{"..", "../a", "a/../b", "~/../a", "*/../"} {
		if _, err := parse("approval:\n  rules:\n  - deny: read_file(" + pattern + ")" + oneStep); err == nil || !strings.Contains(err.Error(), "match real paths") {
			t.Errorf("%s gives %v", pattern, err)
		}
	}
}
