package snapshot

import (
	"regexp"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/jobctx"
)

// pushArgs are the words of a push, less all that could make its dry run do anything.
type pushArgs struct {
	remote                                 string
	settings, options, refspecs, deletions []string
	// openRemote and openRefs are set if those are known only at run time.
	openRemote, openRefs bool
	warnings             []string
}

var (
	// selecting options choose the refs that are sent.
	selecting = []string{"--all", "--branches", "--mirror", "--tags", "--follow-tags", "--no-follow-tags", "--prune"}
	// valued options may take the next word.
	valued     = []string{"--repo", "--receive-pack", "--exec", "--push-option", "--recurse-submodules"}
	forcing    = []string{"--force", "--force-with-lease"}
	irrelevant = []string{
		"--verbose", "--quiet", "--progress", "--no-progress", "--porcelain", "--dry-run", "--set-upstream", "--thin",
		"--no-thin", "--verify", "--no-verify", "--atomic", "--no-atomic", "--signed", "--no-signed", "--ipv4",
		"--ipv6", "--force-if-includes", "--no-recurse-submodules",
	}
	longOptions  = slices.Concat(selecting, valued, forcing, irrelevant, []string{"--delete"})
	shortOptions = map[rune]string{
		'f': "--force", 'd': "--delete", 'u': "--set-upstream", 'n': "--dry-run", 'v': "--verbose", 'q': "--quiet",
		'4': "--ipv4", '6': "--ipv6", 'o': "--push-option",
	}
	// routing settings choose where a push goes, and name no program that a dry run would start.
	routing = regexp.MustCompile(`(?i)^(push|remote|branch|url)\.`)
)

// gap stands in an address for what is known only at run time. That is mostly a token, which openLogin finds.
const gap = "…"

var openLogin = regexp.MustCompile(`^(https?://)[^/@]*` + gap + `[^/@]*@`)

func readPush(p Push) (a pushArgs) {
	for _, setting := range p.Settings {
		name, value, _ := strings.Cut(setting, "=")
		open := strings.Contains(name, jobctx.AnyText) ||
			routing.MatchString(name) && strings.Contains(value, jobctx.AnyText)
		if open || strings.HasPrefix(strings.ToLower(name), "include") {
			a.warnings = append(a.warnings,
				"a setting that is given with -c was not followed, and may change what is sent")
		} else if routing.MatchString(setting) {
			a.settings = append(a.settings, "-c", setting)
		}
	}
	var operands []string
	for words := p.Args; len(words) > 0; {
		word := words[0]
		words = words[1:]
		switch {
		case word == "--":
			operands, words = append(operands, words...), nil
		case strings.HasPrefix(word, "-"):
			for _, option := range spelledOut(word) {
				name, value, attached := strings.Cut(option, "=")
				if slices.Contains(valued, name) && !attached && len(words) > 0 {
					value, words = words[0], words[1:]
				}
				a.option(name, value)
			}
		default:
			operands = append(operands, word)
		}
	}
	if len(operands) > 0 {
		a.remote, a.refspecs = operands[0], operands[1:]
	}
	a.remote = openLogin.ReplaceAllString(strings.ReplaceAll(a.remote, jobctx.AnyText, gap), "${1}"+mask.Hidden+"@")
	a.openRemote = strings.HasPrefix(a.remote, gap)
	if a.openRemote {
		a.remote = ""
	} else if strings.Contains(a.remote, gap) {
		a.warnings = append(a.warnings, "part of the remote's address, shown as "+gap+", is known only at run time")
	}
	for _, refspec := range a.refspecs {
		a.openRefs = a.openRefs || strings.Contains(refspec, jobctx.AnyText)
		name, deletes := strings.CutPrefix(strings.TrimPrefix(refspec, "+"), ":")
		if name != "" && (deletes || slices.Contains(a.options, "--delete")) {
			a.deletions = append(a.deletions, name)
		}
	}
	if a.openRefs {
		a.refspecs, a.deletions = nil, nil
	}
	return a
}

// spelledOut returns the long options that a word abbreviates or bundles. What it does not know stays as it is.
func spelledOut(word string) (options []string) {
	if strings.HasPrefix(word, "--") {
		name, _, _ := strings.Cut(word, "=")
		matches := slices.DeleteFunc(slices.Clone(longOptions), func(long string) bool {
			return !strings.HasPrefix(long, name)
		})
		if len(matches) == 1 {
			word = matches[0] + word[len(name):]
		}
		return []string{word}
	}
	for i, letter := range word[1:] {
		long, known := shortOptions[letter]
		if !known {
			return append(options, "-"+string(letter))
		}
		if value := word[i+2:]; letter == 'o' && value != "" {
			return append(options, long+"="+value)
		}
		options = append(options, long)
	}
	return options
}

func (a *pushArgs) option(name, value string) {
	switch {
	case slices.Contains(selecting, name) || name == "--delete":
		a.options = append(a.options, name)
	case slices.Contains(forcing, name):
		a.options = append(a.options, "--force")
		a.warnings = append(a.warnings, "it is forced, so it can discard commits on the remote")
	case name == "--repo":
		a.remote = value
	case name == "--recurse-submodules" && value != "no" && value != "check":
		a.warnings = append(a.warnings, "it also pushes submodules, whose commits are not shown")
	case !slices.Contains(longOptions, name):
		a.warnings = append(a.warnings, "the option "+name+" was not followed, and may change what is sent")
	}
}
