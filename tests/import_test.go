package tests

import (
	"strings"
	"testing"
)

func TestImportKeepsTheShellAndNarrowRules(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s = s.with("HOME=" + s.path("ws"))
	const crontab = "SHELL=/bin/bash\n@daily flock x -c '[[ -d . ]]' && touch done\n@daily printenv SHELL > shell\n"
	s.pipe(crontab, 0, "import", "crontab", "-", "--out", "out").says("can fill every slot")
	s.run(0, "run", "out/cron-flock.yaml")
	if !s.exists("ws/done") {
		t.Error("the entry did not run")
	}
	s.run(0, "run", "out/cron-printenv.yaml")
	s.wantFile("ws/shell", "/bin/bash\n")
	s.run(0, "explain", "out/cron-printenv.yaml", "shell", "uname").says("deny")

	s.write("other.yaml", "approval: {rules: [{allow: shell(uname)}]}\nsteps: [{shell: uname, env: {SHELL: ./mine}}]")
	s.run(3, "run", "other.yaml")
}

func TestImportOfNothingFails(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, crontab := range []string{"", "# only a comment\n", "@reboot true\n"} {
		s.pipe(crontab, 1, "import", "crontab", "-", "--out", "out").says("nothing was imported")
		s.pipe(crontab, 1, "import", "crontab", "-", "--out", "out", "--json")
	}
}

func TestImportNotesAGuardThatFails(t *testing.T) {
	t.Parallel()
	for command, noted := range map[string]bool{
		`[ "$(date +\%u)" = 1 ] && backup`:       true,
		"cd /x && test -x a && a > log 2>&1":     true,
		"true; { [[ -f a ]] && b; }":             true,
		"command -v a >/dev/null && a":           true,
		"test -x a || { cd / && b; }":            false,
		"[ -f a ] && b || true":                  false,
		"if [ -f a ] && [ -f b ]; then c; fi":    false,
		"cd /x && echo '[ -f a ] && b' | tee -a": false,
	} {
		p := newSite(t).pipe("@daily "+command+"\n", 0, "import", "crontab", "-", "--out", "out")
		if strings.Contains(p.text(), "counts as failed") != noted {
			t.Errorf("%s: %s", command, p.text())
		}
	}
}
