package shellscan

import (
	"path"
	"slices"
	"strings"

	"github.com/remit-run/remit/jobctx"
)

var (
	alwaysDestructive = set(`dd mkfs mke2fs mkswap wipefs blkdiscard fdisk sfdisk parted shred truncate
		shutdown reboot halt poweroff killall pkill userdel`)

	// destructiveWith holds, for each program, the words that make it destructive.
	destructiveWith = map[string][]string{
		"rm": {"-r", "-R", "--recursive"}, "chmod": {"-R", "--recursive"}, "chown": {"-R", "--recursive"},
		"chgrp": {"-R", "--recursive"},
		"rsync": {
			"--delete-before", "--delete-during", "--delete-delay", "--delete-after", "--delete-excluded",
			"--remove-source-files",
		},
		"crontab": {"-r"}, "docker": {"prune"}, "kubectl": {"delete"}, "terraform": {"destroy"}, "tofu": {"destroy"},
	}

	interpreters = set("python python2 python3 perl ruby node php")
)

// destructive says why a program with these arguments could do lasting harm, or nothing if it could not.
func destructive(name string, args []arg) (why string) {
	switch {
	case name == "sudo" || name == "doas":
		return name + " runs a command as another user"
	case alwaysDestructive[name] || strings.HasPrefix(name, "mkfs."):
		return name + " is destructive"
	case name == "find" && slices.ContainsFunc(args, func(a arg) bool { return a.text == "-delete" }):
		return "find -delete is destructive"
	}
	words := destructiveWith[name]
	if words == nil {
		return ""
	}
	operands := 0
	for _, a := range args {
		if !a.literal() || !a.mayStart("-") {
			operands++
		}
	}
	for _, a := range args {
		switch {
		case a.text == "--":
			return ""
		case a.literal() && spellsAny(a.text, words):
			return name + " " + a.text + " is destructive"
		case name == "rm" && (a.mayBe("-r") || a.mayBe("-rf") || a.mayBe("-fr")) && (operands > 1 || !a.single()):
			return "a word known only at run time could make rm recursive; put -- before it"
		}
	}
	return ""
}

// markPipedCode makes destructive an interpreter that takes its program from a pipe, as from a download.
func markPipedCode(commands []jobctx.Subject) {
	if len(commands) == 0 {
		return
	}
	last := &commands[len(commands)-1]
	name, args, _ := strings.Cut(last.Text, " ")
	if interpreters[path.Base(name)] && (args == "" || args == "-" || strings.HasPrefix(args, "- ")) {
		last.Requirement, last.Why = jobctx.Always, name+" runs a program that is piped to it"
	}
}
