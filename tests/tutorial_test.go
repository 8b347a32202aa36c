package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	shellBlock   = regexp.MustCompile("(?s)```sh\n(.*?)```")
	statedStatus = regexp.MustCompile(`(?m)^(.*?) +# exit status (\d)$`)
)

func TestTheTutorialWorksAsWritten(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/tutorial.md")
	must(t, err)
	var script strings.Builder
	fmt.Fprintf(&script, "remit() { %q \"$@\"; }\n", filepath.Clean(binary))
	for _, block := range shellBlock.FindAllStringSubmatch(string(page), -1) {
		script.WriteString(statedStatus.ReplaceAllString(block[1], `status=0; $1 || status=$$?; test $$status = $2`))
	}
	s := newSite(t)
	if out := s.sh(script.String()); !strings.Contains(out, "notes: 1 succeeded") {
		t.Errorf("the report does not have the job:\n%s", out)
	}
	if !s.exists("notes/notes.tar.gz") || s.exists("notes/drafts") {
		t.Error("the routine's work was not done")
	}
}
