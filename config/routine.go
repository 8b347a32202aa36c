package config

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/remit-run/remit/internal/cron"
	"github.com/remit-run/remit/internal/document"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// LoadRoutine reads a routine's file. An invalid one gives an *Error, or several joined.
func LoadRoutine(path string, known []tools.Info) (jobctx.Routine, error) {
	return loadFile(path, known, form[routine]{read: readRoutine})
}

// ParseRoutine is LoadRoutine for a file that has been read. Its path gives
// the default name, and the folder that relative paths start at.
// It reads no other file, since the text may come from anyone, and so refuses `extends`.
func ParseRoutine(data []byte, path string, known []tools.Info) (jobctx.Routine, error) {
	return load(data, path, known, form[routine]{read: func(v value) routine {
		if named, extends := v.get("extends"); extends {
			named.fail("a routine that is given as text cannot extend a file: store it with `remit apply FILE`")
			return routine{}
		}
		return readRoutine(v)
	}})
}

// LoadConnection is LoadRoutine for a file that says what an MCP client may do. It needs no steps, and any that it
// has are left out. The result has one step, without a tool, that holds the file's env.
func LoadConnection(path string, known []tools.Info) (jobctx.Routine, error) {
	return loadFile(path, known, form[routine]{read: func(v value) routine {
		if v.is(document.Map) {
			v, _ = extend(v, nil)
		}
		if len(v.loader.faults) > 0 {
			return routine{}
		}
		v = v.withoutKeys(func(key string) bool { return key == "steps" || key == "finally" })
		placeholder, _ := document.Parse([]byte("[{tool: mcp.placeholder}]")) // it is valid
		v.Pairs = append(v.Pairs, document.Pair{Key: "steps", Value: placeholder})
		r := routineForm.read(v)
		for i := range r.Steps {
			r.Steps[i].Tool = ""
		}
		return r
	}})
}

// readRoutine gives a policy one fault that says what it is, in place of one for each key.
func readRoutine(v value) routine {
	if isPolicy(v) {
		v.fail(
			"this has no steps, so it reads as a worker's policy and not as a routine: give a policy with --policy, " +
				"as in `remit check --policy FILE`, and keep it out of folders of routines; if it is a routine, " +
				"add its steps")
		return routine{}
	}
	v, bases := extend(v, nil)
	if len(v.loader.faults) > 0 { // whatever else seems wrong may be in the base
		return routine{}
	}
	r := routineForm.read(v)
	r.Bases = bases
	return r
}

type routine = jobctx.Routine

var routineForm = then(object(func(r *routine) []field {
	return []field{
		editorKey(),
		key("name", "The routine's name. The default is the file's.", routineName, &r.Name),
		key("extends", "A file whose keys this one overrides. Its rules come first, and then this one's.",
			text, new(string)), // extend has read it
		key("description", "What the routine is for.", anyText, &r.Description),
		key("timezone", "The IANA zone of schedule, at and expires. The default is UTC.", zoneForm, &r.Timezone),
		key("schedule", "Five cron fields, a macro such as @daily, or @every 10m.", scheduleForm, &r.Schedule),
		key("at", "The one time to run, in place of a schedule.", moment, &r.At),
		key("after", "Starts a job for each success of that routine.", linkedRoutine, &r.After),
		key("lock", "Jobs with the same lock never run at once, on any machine.", labelNames.form(), &r.Lock),
		key("expect", "When people are told that the routine is not doing its work.", expectForm, &r.Expect),
		key("overlap", "What a new job does while another is live. By default a scheduled one is skipped.",
			oneOf(jobctx.OverlapSkip, jobctx.OverlapQueue, jobctx.OverlapReplace, jobctx.OverlapAllow), &r.Overlap),
		key("catchup", "Which missed slots run after an outage. The default is last.",
			oneOf(jobctx.CatchupLast, jobctx.CatchupNone, jobctx.CatchupAll), &r.Catchup),
		key("catchup_window", "How old a missed slot may be and still run. The default is 24h.",
			period, &r.CatchupWindow),
		key("jitter", "The most by which a scheduled job is delayed, to spread load.", duration, &r.Jitter),
		key("pause_after", "Pauses the routine after so many failures in a row.", integer(0, unbounded), &r.PauseAfter),
		key("timeout", "A job's running time, or none. The default is 1h.", timeout, &r.Timeout),
		key("queue", "The queue that its jobs wait in.", labelNames.form(), &r.Queue),
		key("node", "The one worker that may run its jobs.", labelNames.form(), &r.Node),
		key("workspace", "The folder that steps work in. The default is a scratch folder for each job.",
			pathForm(true), &r.Workspace),
		key("portable", "Lets a job resume on any machine.", boolean, &r.Portable),
		key("inputs", "Inputs and their defaults. Shell steps see them as $INPUT_NAME.", inputsForm, &r.Inputs),
		key("model", "The model for agent steps, as PROVIDER/NAME.", modelNames.form(), &r.Model),
		key("budget", "The most that one job may use of models.", budgetForm, &r.Budget),
		key("notify", "Who is told of what. The default is the server's.", notifyForm, &r.Notify),
		key("webhook", "Lets signed requests trigger the routine, with the inputs body and event.",
			webhookForm(), &r.Webhook),
		key("approval", "What its jobs may do. Without it, only tools that need no approval run.",
			contextForm(false), &r.Approval),
		key("bash", "With strict, shell text runs with -e -o pipefail.", bashForm, &r.Bash),
		// each step takes them in
		key("env", "Variables for every step's commands. Values may hold ${{ }}.", routineEnvForm, new(jobctx.Vars)),
		key("steps", "The calls to make, in order.", stepsForm, &r.Steps).needed(),
		key("finally", "Steps that run once the others have ended, however they did.", finallyForm, &r.Finally),
		key("finally_timeout", "The running time of finally, or none. The default is 10m.", timeout, &r.FinallyTimeout),
	}
}), finishRoutine).described(describeExtension)

func finishRoutine(v value, r routine) routine {
	r.File = v.absoluteFile()
	if r.Name == "" {
		base := filepath.Base(r.File)
		r.Name = strings.TrimSpace(strings.TrimSuffix(base, filepath.Ext(base)))
		if err := checkRoutineName(r.Name); err != nil {
			v.fail("the file's name cannot be the routine's, because %v; give it a name", err)
		}
	}
	if at, ok := v.get("at"); ok && r.Schedule != "" {
		at.fail("a routine has either at or schedule: remove one")
	}
	if after, ok := v.get("after"); ok {
		r.AfterSource = after.place()
	}
	for _, link := range v.loader.links {
		if strings.TrimSpace(link.Text) == r.Name {
			link.fail("a routine that starts itself is a cycle: name another, or loop with for_each")
		}
	}
	if r.Webhook != nil {
		defaults := jobctx.Vars{}
		for _, name := range webhookInputs {
			defaults[name] = ""
		}
		maps.Copy(defaults, r.Inputs)
		r.Inputs = defaults
	}
	return r
}

var routineName = parsed(func(_ value, name string) (string, error) { return name, checkRoutineName(name) })

func checkRoutineName(name string) error {
	switch {
	case strings.Trim(name, ".") == "":
		return errors.New("a name needs more than dots")
	case len(name) > 200:
		return errors.New("a name may have at most 200 bytes")
	case !utf8.ValidString(name) || strings.ContainsAny(name, `/\`) || strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("a name may hold no slashes or control characters")
	}
	return nil
}

var zoneForm = parsed(func(v value, name string) (string, error) {
	zone, err := cron.Zone(name)
	if err != nil {
		for _, respelt := range []string{strings.ToUpper(name), capitalise(name)} {
			if zone, retry := cron.Zone(respelt); retry == nil {
				v.loader.zone = zone
				return respelt, nil
			}
		}
		return "", err
	}
	v.loader.zone = zone
	return name, nil
})

// capitalise spells a zone as most are spelt, such as America/New_York.
func capitalise(name string) string {
	letters := []rune(strings.ToLower(strings.ReplaceAll(name, " ", "_")))
	for i := range letters {
		if i == 0 || !unicode.IsLetter(letters[i-1]) {
			letters[i] = unicode.ToUpper(letters[i])
		}
	}
	return string(letters)
}

var scheduleForm = parsed(func(_ value, expr string) (string, error) {
	_, err := cron.Parse(expr, "")
	return strings.Join(strings.Fields(expr), " "), err
})

var inputsForm = func() form[jobctx.Vars] {
	f := mapOf[jobctx.Vars](inputNames, anyText)
	read := f.read
	f.read = func(v value) jobctx.Vars {
		variables := map[string]string{}
		for _, pair := range v.Pairs {
			variable := template.InputVariable(pair.Key)
			if other, taken := variables[variable]; taken {
				v.entry(pair).fail("this input and %q would both be $%s: rename one", other, variable)
			}
			variables[variable] = pair.Key
			v.loader.inputs = append(v.loader.inputs, pair.Key)
		}
		return read(v)
	}
	return f
}()

var budgetForm = object(func(b *jobctx.Budget) []field {
	return []field{
		key("turns", "Replies from models. The default is 40.", integer(1, unbounded), &b.Turns),
		key("tokens", "Tokens that were not cached. The default is 500000.", integer(1, unbounded), &b.Tokens),
		key("cost", "Dollars, by the worker's price list. The default is no limit.", costLimit, &b.Cost),
	}
})

var notifyForm = pointer(object(func(n *jobctx.Notify) []field {
	return []field{
		key("targets", "Names of the server's targets. [] means none.", listOf(text), &n.Targets),
		key("events", "What to send. The default is all but success.",
			listOf(oneOf(jobctx.NoticeAsk, jobctx.NoticeFailure, jobctx.NoticeMissed, jobctx.NoticePaused,
				jobctx.NoticeRecovery, jobctx.NoticeStalled, jobctx.NoticeSuccess)), &n.Events),
	}
}))

var webhookInputs = []string{"body", "event"}

func webhookForm() form[*jobctx.Webhook] {
	f := pointer(object(func(w *jobctx.Webhook) []field {
		return []field{
			key("secret", "The name of the stored secret that requests are signed with.",
				variableNames.form(), &w.Secret).needed(),
			key("when", "An expression over the inputs. A request for which it is false starts no job.", whenForm,
				&w.When),
		}
	}))
	return form[*jobctx.Webhook]{schema: f.schema, read: func(v value) *jobctx.Webhook {
		v.loader.inputs = slices.Concat(v.loader.inputs, webhookInputs)
		return f.read(v)
	}}
}
