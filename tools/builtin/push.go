package builtin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/internal/shellscan"
	"github.com/remit-run/remit/tools/internal/snapshot"
)

// pushes returns each `git push` of shell text, once for each folder that it may run in.
func pushes(site tools.Site, script shellscan.Script, text string, inputs jobctx.Vars) (list []snapshot.Push) {
	env := jobctx.Vars{}
	for name, value := range inputs {
		env[template.InputVariable(name)] = value
	}
	maps.Copy(env, site.Env)
	maps.DeleteFunc(env, func(name, _ string) bool { return slices.Contains(site.Secrets, name) })

	for _, found := range script.Pushes(text, env) {
		push := snapshot.Push{Command: found.Source, Args: found.Args, After: found.After}
		dirs := candidates(site, ".", found.Dirs)
		for options := found.Options; len(options) > 0; options = options[1:] {
			switch option := options[0]; {
			case option == "-C" && len(options) > 1:
				options = options[1:]
				dirs = candidates(site, options[0], dirs)
			case option == "-c" && len(options) > 1:
				options = options[1:]
				push.Settings = append(push.Settings, options[0])
			case strings.HasPrefix(option, "--git-dir") || strings.HasPrefix(option, "--config-env"):
				dirs = nil
			}
		}
		if len(dirs) == 0 {
			list = append(list, push)
		}
		if len(dirs) > 1 {
			push.Doubt = fmt.Sprintf("it runs in one of %d folders, depending on whether a cd succeeds", len(dirs))
		}
		for _, dir := range dirs {
			push.Dir = dir
			list = append(list, push)
		}
	}
	return list
}
