package config

import (
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/remit-run/remit/internal/document"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// contextForm reads an approval block or a limit.
// A limit's relative paths start at the workspace, so they stay relative.
func contextForm(limit bool) form[*jobctx.Context] {

	paths := entries(orEverything(pathForm(!limit)), limit)
	return pointer(object(func(c *jobctx.Context) []field {
		return []field{
			key("autonomy", "What happens to a call that no rule matches. The default is strict.",
				oneOf(jobctx.Strict, jobctx.Supervised, jobctx.Autonomous, jobctx.Confirm), &c.Autonomy),
			key("tools", "Tools that are allowed, unless a rule says otherwise.", entries(toolPattern, limit),
				&c.Tools),
			key("rules", "Rules such as allow: shell(go test *). The last that matches decides.", rulesForm, &c.Rules),
			key("read", "Files and folders that may be read, besides the workspace.", paths, &c.Read),
			key("write",
				"Files and folders that may be changed, besides the workspace. In a limit, it is the whole list.",
				paths, &c.Write),
			key("network", "Hosts that may be reached: host, *.domain, host:port or @packages.",
				entries(networkEntry, limit), &c.Network),
			key("sockets", "Unix sockets that a command may connect to, or folders that hold them.", paths, &c.Sockets),
			key("resources",
				"The most that one command and all its processes may use. The smallest of all layers counts.",
				resourcesForm, &c.Resources),
			key("secrets", "Secrets that steps may use.", entries(orEverything(variableNames.form()), limit),
				&c.Secrets),
			key("exec", "Where shell text runs. The default is sandbox.",
				oneOf(jobctx.ExecSandbox, jobctx.ExecHost), &c.Exec),
			key("on_untrusted", "With offline, a model's commands lose network and secrets once the job is marked.",
				oneOf(jobctx.Offline), &c.OnUntrusted),
			key("ask_timeout", "How long an ask waits for a person. The default is 23h.", period, &c.AskTimeout),
			key("expires", "When the context stops granting anything. A date means its end.", expiry, &c.Expires),
			key("approvers", "Who may answer its asks, and how many must approve.", approversForm, &c.Approvers),
		}
	}))
}

// entries reads a list that, in a limit, means one thing when empty and the opposite when left out.
func entries[T any](item form[T], limit bool) form[[]T] {
	list := listOf(item)
	if !limit {
		return list
	}
	return form[[]T]{schema: list.schema, read: func(v value) []T {
		if v.Null() && (v.Text != "~" || !list.tildeIsHome) {
			v.fail("it has no value: write [] to allow nothing, or remove it to add no restriction")
			return nil
		}
		return list.read(v)
	}}
}

var toolPattern = then(text, func(v value, name string) jobctx.ToolName {
	if strings.ContainsAny(name, "(), \t\n") {
		v.fail("%.80q is not a tool's name: list names one by one, and put a pattern under rules, as in allow: "+
			"shell(go test *)", name)
	} else if !strings.Contains(name, "*") {
		v.tool(name)
	}
	return jobctx.ToolName(name)
}).described(offerTools)

func offerTools(schema *jsonschema.Schema, known []tools.Info) {
	for _, tool := range known {
		schema.Examples = append(schema.Examples, string(tool.Name))
	}
}

// tool returns what is known of a tool, and fails if it should be known and is not.
// An MCP server's tools, and built ones, are known only to a worker.
func (v value) tool(name string) tools.Info {
	known := v.loader.tools
	if i := slices.IndexFunc(known, func(t tools.Info) bool { return string(t.Name) == name }); i >= 0 {
		return known[i]
	}
	if len(known) > 0 && !strings.HasPrefix(name, "mcp.") && !strings.HasPrefix(name, jobctx.BuiltPrefix) {
		names := make([]string, len(known))
		for i, t := range known {
			names[i] = string(t.Name)
		}
		v.unknown("tool", name, names)
	}
	return tools.Info{Name: jobctx.ToolName(name)}
}

// A ruleDraft is a rule's keys as they were written.
type ruleDraft struct {
	allow, ask, deny []jobctx.Rule
	reason           string
	where            map[string]string
}

func targets(action jobctx.Action) form[[]jobctx.Rule] {
	f := then(listOf(parsed(func(v value, s string) ([]jobctx.Rule, error) {
		rule, err := jobctx.ParseRule(action, s)
		if err != nil {
			return nil, err
		}
		if !strings.Contains(string(rule.Tool), "*") {
			v.tool(string(rule.Tool))
		}
		return v.realRules(rule)
	}).described(offerTools)), func(_ value, lists [][]jobctx.Rule) []jobctx.Rule { return slices.Concat(lists...) })
	f.optional = false
	return f
}

var ruleForm = then(object(func(r *ruleDraft) []field {
	return []field{
		key("allow", "Runs what matches tool or tool(pattern).", targets(jobctx.Allow), &r.allow),
		key("ask", "Asks a person about what matches tool or tool(pattern).", targets(jobctx.Ask), &r.ask),
		key("deny", "Refuses what matches tool or tool(pattern).", targets(jobctx.Deny), &r.deny),
		key("where", "Narrows the rule to calls whose parameters match these patterns. a.b is a nested one.",
			whereForm, &r.where),
		key("reason", "What a refusal quotes.", anyText, &r.reason),
	}
}), func(v value, draft ruleDraft) []jobctx.Rule {
	actions := slices.DeleteFunc(slices.Clone(v.Pairs), func(pair document.Pair) bool {
		return pair.Key == "reason" || pair.Key == "where"
	})
	if len(actions) != 1 {
		v.fail("a rule has exactly one of allow, ask and deny, because order matters: start each rule with \"- \"")
	}
	rules := slices.Concat(draft.allow, draft.ask, draft.deny)
	for i := range rules {
		rules[i].Reason, rules[i].Where = strings.TrimSpace(draft.reason), jobctx.NewWhere(draft.where)
		if where, ok := v.get("where"); ok {
			where.checkParameterNames(rules[i].Tool)
		}
	}
	return rules
})

var rulesForm = form[[]jobctx.Rule]{optional: true, schema: listOf(ruleForm).schema, read: func(v value) []jobctx.Rule {
	rules := []jobctx.Rule{}
	for _, item := range v.items() {
		read := ruleForm.read(item)
		v.loader.rules += max(1, len(read))
		if v.loader.rules > maxRules {
			item.fail("the file is over the limit of 10,000 rules: cover several with one pattern")
			return nil
		}
		rules = append(rules, read...)
	}
	return rules
}}
