package review

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/remit-run/remit/jobctx"
)

const widenedNote = "a model never makes quite the same call twice, so its calls gave rules by program and " +
	"subcommand, reads of the whole workspace, and changes to files of the same extension"

// exactPrograms remove things, reach other machines or run other commands, so their arguments are the point.
var exactPrograms = []string{
	"rm", "rmdir", "shred", "dd", "truncate", "chmod", "chown", "kill", "pkill", "killall", "sudo", "su", "env",
	"xargs", "curl", "wget", "ssh", "scp", "sftp", "rsync", "nc", "eval", "exec", "source", ".", "psql", "mysql",
}

// subcommandPrograms take a subcommand, or a script, as their first argument.
var subcommandPrograms = []string{
	"git", "go", "cargo", "npm", "npx", "pnpm", "yarn", "bun", "deno", "pip", "pip3", "uv", "poetry", "bundle", "gem",
	"make", "just", "mvn", "gradle", "gradlew", "dotnet", "composer", "docker", "podman", "kubectl", "helm", "gh",
	"terraform", "aws", "gcloud", "az", "apt", "apt-get", "systemctl", "remit",
	"python", "python3", "node", "ruby", "perl", "php", "bash", "sh",
}

// groupPrograms have subcommands in groups, as in `gh pr view`.
var groupPrograms = []string{"gh", "aws", "gcloud", "az"}

// exactSubcommands publish or destroy.
var exactSubcommands = []string{
	"push", "publish", "reset", "clean", "rm", "delete", "destroy", "apply", "branch", "tag", "api",
}

var plainWord = regexp.MustCompile(`^[\w./][\w./:+-]*$`)

// widened returns the rules that let a model make calls like one that a rule covers.
func widened(rule jobctx.Rule) []jobctx.Rule {
	allow := func(pattern string, tools ...jobctx.ToolName) (rules []jobctx.Rule) {
		for _, tool := range tools {
			rules = append(rules, jobctx.Rule{Action: jobctx.Allow, Tool: tool, Pattern: pattern})
		}
		return rules
	}
	if rule.Action != jobctx.Allow || rule.Pattern == "" {
		return nil
	}
	switch rule.Tool {
	case "read_file", "list_dir", "search":
		return allow("", "read_file", "list_dir", "search") // the read scope bounds them
	case "write_file", "apply_patch":
		extension := path.Ext(rule.Pattern)
		if extension != "" && extension != path.Base(rule.Pattern) && !path.IsAbs(rule.Pattern) {
			return allow("*"+extension, "write_file", "apply_patch")
		}
	case "shell":
		if lead := commandLead(strings.Fields(rule.Pattern)); lead != nil {
			return allow(strings.Join(lead, " ")+" *", "shell")
		}
	default: // other tools' rules stay as narrow as they are
	}
	return nil
}

// commandLead returns a command's program and subcommand, or nil if it must stay as it is.
func commandLead(words []string) []string {
	if len(words) == 0 || !plainWord.MatchString(words[0]) {
		return nil
	}
	program := path.Base(words[0])
	if strings.HasPrefix(program, "python") {
		program = "python"
	}
	if n := gitOptionWords(words); program == "git" && n > 0 {
		lead := commandLead(slices.Concat(words[:1], words[1+n:]))
		if lead == nil {
			return nil
		}
		return words[:len(lead)+n]
	}
	switch {
	case slices.Contains(exactPrograms, program):
		return nil
	case !slices.Contains(subcommandPrograms, program):
		return words[:1]
	case len(words) == 1 || slices.Contains(exactSubcommands, words[1]):
		return nil
	}
	length := 2
	if words[1] == "-m" || words[1] == "run" || words[1] == "exec" || slices.Contains(groupPrograms, program) {
		length = 3
	}
	if len(words) < length || !plainWord.MatchString(words[length-1]) {
		return nil
	}
	return words[:length]
}

// gitOptionWords returns how many words after git are a harmless option that stands before its subcommand.
func gitOptionWords(words []string) int {
	switch {
	case len(words) > 1 && words[1] == "--no-pager":
		return 1
	case len(words) > 2 && words[1] == "-C" && plainWord.MatchString(words[2]):
		return 2
	}
	return 0
}

// withoutCovered drops each allow that another of the same rules covers.
func withoutCovered(rules []jobctx.Rule) []jobctx.Rule {
	return slices.DeleteFunc(slices.Clone(rules), func(rule jobctx.Rule) bool {
		return rule.Action == jobctx.Allow && slices.ContainsFunc(rules, func(other jobctx.Rule) bool {
			return other.Action == jobctx.Allow && covers(other, rule) && !covers(rule, other)
		})
	})
}
