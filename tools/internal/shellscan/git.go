package shellscan

import (
	"regexp"
	"slices"
	"strings"
)

var (
	gitOptions = options{"pPvh", "C",
		`paginate no-pager bare no-replace-objects literal-pathspecs glob-pathspecs noglob-pathspecs
		icase-pathspecs no-optional-locks no-lazy-fetch no-advice version help html-path man-path info-path
		git-dir= work-tree= namespace= attr-source=`}

	// inertSetting matches the settings, with or without a value, that name no program and no other settings.
	inertSetting = regexp.MustCompile(
		`(?i)^((color|advice|user|author|committer|log|status|gc|pack|column|i18n)\.[\w.]+|` +
			`core\.(quotepath|autocrlf|eol|safecrlf|filemode|ignorecase|longpaths|abbrev|symlinks)|` +
			`(commit|tag)\.gpgsign|` +
			`init\.defaultbranch|safe\.directory|pull\.(rebase|ff)|push\.(default|autosetupremote)|` +
			`fetch\.prune|merge\.(ff|conflictstyle)|` +
			`diff\.(renames|noprefix|algorithm)|protocol\.version|http\.(extraheader|postbuffer))(=|$)|` +
			`^core\.(pager=(cat)?|editor=true|hookspath=/dev/null|fsmonitor=false)$`)

	// gitRunners holds, for each subcommand, the words with which it runs a command of the caller's choice.
	gitRunners = map[string][]string{
		"rebase": {"-x", "--exec"}, "bisect": {"run"}, "submodule": {"foreach"},
		"grep": {"-O", "--open-files-in-pager"}, "clone": {"-u", "-c", "--upload-pack", "--config", "--template"},
		"init": {"--template"}, "fetch": {"--upload-pack"}, "pull": {"--upload-pack"},
		"ls-remote": {"--upload-pack", "--exec"}, "push": {"--receive-pack", "--exec"}, "archive": {"--exec"},
	}
	gitAlwaysRuns = set("difftool mergetool filter-branch for-each-repo merge-index send-email instaweb " +
		"daemon fetch-pack send-pack remote-ext")

	// gitDestroyers holds, for each subcommand, the words with which it discards work.
	gitDestroyers = map[string][]string{
		"push":  {"-f", "-d", "--force", "--force-with-lease", "--delete", "--mirror", "--prune"},
		"reset": {"--hard"}, "clean": {"-f", "--force"}, "checkout": {"-f", "--force"},
		"switch": {"-f", "--force", "--discard-changes"},
		"branch": {"-D", "-f", "--force"}, "stash": {"drop", "clear"}, "reflog": {"expire", "delete"},
		"update-ref": {"-d"},
	}
)

// git sees through global options, and finds the ways in which git runs other commands.
func (s *scanner) git(c call) {
	s.notePush(c)
	rest, why := skipGitOptions(c.args[1:])
	if len(rest) > 0 && why == "" {
		why = gitRuns(rest[0].text, rest[1:])
	}
	if why != "" {
		s.opaque(c.source, why)
		return
	}
	count := len(c.args) - 1 - len(rest)
	if len(rest) > 0 && !rest[0].literal() {
		count = len(c.args) - 1 // the options may go on
	}
	defer s.spellGitOptions(c, count)
	var aliases []string
	if len(rest) > 0 && !rest[0].literal() {
		s.emit(c, "what git does is known only at run time", join("git", []arg{unknownWords}))
		return
	}
	if len(rest) < len(c.args)-1 {
		aliases = append(respellings("git", rest), join("git", rest))
	}
	if len(rest) > 0 && gitDestroys(rest[0].text, rest[1:]) {
		why = "this git " + rest[0].text + " can discard work"
	}
	s.emit(c, why, aliases...)
}

// skipGitOptions returns the subcommand and what follows it, or why git could run anything.
func skipGitOptions(args []arg) (rest []arg, why string) {
	for len(args) > 0 && strings.HasPrefix(args[0].text, "-") {
		pending, ok := "c", args[0].text == "-c"
		if !ok {
			pending, ok = gitOptions.read(args[0], map[string]arg{})
		}
		args = args[1:]
		if !ok {
			return nil, whyOptions
		}
		if pending == "" || len(args) == 0 {
			continue
		}
		_, spelt := sshCommand(args[0])
		if pending == "c" && !spelt && (!args[0].single() || !inertSetting.MatchString(args[0].text)) {
			return nil, "this setting can make git run any command"
		}
		if !args[0].single() {
			return []arg{unknownWords}, ""
		}
		args = args[1:]
	}
	return args, ""
}

func gitRuns(subcommand string, args []arg) (why string) {
	runs := gitAlwaysRuns[subcommand] || slices.ContainsFunc(args, func(a arg) bool {
		return spellsAny(a.text, gitRunners[subcommand])
	})
	if subcommand == "config" {
		runs = writesLiveSetting(args)
	}
	if runs {
		return "this git " + subcommand + " can run any command"
	}
	return ""
}

var (
	configReaders = set("get list --get --get-all --get-regexp --list -l --unset unset")
	configPlaces  = set("set --global --local --system --worktree --add --replace-all --bool --int --show-origin")
)

// writesLiveSetting reports whether git config may store a setting that names a program.
func writesLiveSetting(args []arg) bool {
	for len(args) > 0 && configPlaces[args[0].text] {
		args = args[1:]
	}
	switch {
	case len(args) == 0 || configReaders[args[0].text]:
		return false
	case len(args) == 1 && args[0].literal():
		return strings.HasPrefix(args[0].text, "-") || args[0].text == "edit"
	}
	return !args[0].literal() || !inertSetting.MatchString(args[0].text)
}

func gitDestroys(subcommand string, args []arg) bool {
	words := gitDestroyers[subcommand]
	return words != nil && slices.ContainsFunc(args, func(a arg) bool {
		return spellsAny(a.text, words) || !a.literal() && a.mayStart("-") ||
			subcommand == "push" && (a.mayStart("+") || a.mayStart(":"))
	})
}

// spellsAny reports whether a word is one of some others, abbreviates a long option among them, or bundles a short one.
func spellsAny(word string, others []string) bool {
	name, _, _ := strings.Cut(word, "=")
	long := strings.HasPrefix(word, "--")
	return slices.ContainsFunc(others, func(other string) bool {
		switch {
		case strings.HasPrefix(other, "--"):
			return long && len(name) > 2 && strings.HasPrefix(other, name)
		case strings.HasPrefix(other, "-"):
			return !long && strings.HasPrefix(word, "-") && strings.Contains(word, other[1:])
		}
		return word == other
	})
}
