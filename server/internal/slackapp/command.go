package slackapp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/notify"
	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/server/internal/service"
)

const usage = `trigger ROUTINE [INPUT=VALUE ...] [once:KEY=VALUE ...] queues a job; once: overrides that job alone.
set ROUTINE KEY=VALUE ... saves overrides: autonomy, exec, node, verbose or elevated.
Put "double quotes" round what holds a space.`

// oncePrefix sets the overrides of a trigger apart from its inputs.
const oncePrefix = "once:"

// An ephemeral is an answer that only the sender sees.
type ephemeral struct {
	ResponseType string `json:"response_type"`
	Text         string `json:"text"`
	Markdown     bool   `json:"mrkdwn"`
}

var unescape = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")

// command answers a slash command. A refusal has status 200 too, because Slack shows no other answer.
func (a *App) command(w http.ResponseWriter, r *http.Request) error {
	// The signature is the same in a replay, and in no other request.
	key := "slack " + strings.ToLower(r.Header.Get("X-Slack-Signature"))
	text, err := a.obey(r.Context(), r.PostForm.Get("user_id"), key, unescape.Replace(r.PostForm.Get("text")))
	if err != nil {
		text = reply.Explain(a.service.Log, err).Detail
	}
	text = plain.Cut(plain.Text(text), sectionBytes)
	reply.JSON(w, ephemeral{ResponseType: "ephemeral", Text: notify.SlackText.Replace(text)})
	return nil
}

// obey carries out a member's command, and returns the answer. The key makes a trigger idempotent.
func (a *App) obey(ctx context.Context, member, key, text string) (string, error) {
	by := a.caller(member)
	if err := a.service.Admit(by); err != nil {
		return "", err
	}
	if err := a.service.Authorize(ctx, by, service.Trigger, ""); err != nil {
		return "", err // a stranger is not even told the commands
	}
	words, closed := split(text)
	switch {
	case closed && len(words) >= 2 && strings.EqualFold(words[0], "trigger"):
		return a.trigger(ctx, by, words[1], key, words[2:])
	case closed && len(words) >= 3 && strings.EqualFold(words[0], "set"):
		settings, err := routines.Pairs(words[2:])
		if err != nil {
			return "", err
		}
		saved, err := a.service.SetOverrides(ctx, by, words[1], settings, false)
		now := cmp.Or(routines.InForce(saved, a.service.Now()).String(), "none")
		return fmt.Sprintf("Saved. The overrides of %s are now: %s", words[1], now), err
	}
	return "Nothing was done. The commands are:\n" + usage, nil
}

func (a *App) trigger(ctx context.Context, by service.Caller, routine, key string, words []string) (string, error) {
	pairs, err := routines.Pairs(words)
	if err != nil {
		return "", err
	}
	inputs, once := jobctx.Vars{}, routines.Settings{}
	for name, value := range pairs {
		if setting, ok := strings.CutPrefix(name, oncePrefix); ok {
			once[setting] = value
		} else {
			inputs[name] = value
		}
	}
	if err := a.refuseOverridesAmong(ctx, by, routine, inputs); err != nil {
		return "", err
	}
	job, err := a.service.Trigger(ctx, by, routine, resource.Trigger{Inputs: inputs, Key: key, Overrides: once})
	if err != nil {
		return "", err
	}
	text := fmt.Sprintf("Job %s of %s is %s.", job.ID, routine, job.State)
	if len(inputs) > 0 { // a routine that declares none takes any, so a misspelt override lands here
		text += fmt.Sprintf(" Taken as inputs, not as overrides: %s.",
			strings.Join(slices.Sorted(maps.Keys(inputs)), ", "))
	}
	if len(once) > 0 {
		text += " " + service.NotSaved
	}
	return text, nil
}

// refuseOverridesAmong refuses an input that has an override's name, unless the routine declares it.
// The sender has left out the prefix, and the job would run with more authority than they meant.
func (a *App) refuseOverridesAmong(ctx context.Context, by service.Caller, routine string, inputs jobctx.Vars) error {
	r, err := a.service.Routine(ctx, by, routine)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		key := strings.ToLower(name)
		if _, declared := r.Inputs[name]; !declared && isOverride(key) {
			return reply.Refuse(http.StatusUnprocessableEntity,
				"%s is an override and no input of %s, so nothing was started; write %s%s=%s",
				name, routine, oncePrefix, key, inputs[name])
		}
	}
	return nil
}

// isOverride reports whether a key is one of those of set, each of which takes an empty value.
func isOverride(key string) bool {
	_, err := routines.Settings{key: ""}.Apply(jobctx.Overrides{}, time.Time{})
	return err == nil
}

// split cuts text at spaces outside double quotes, which a phone may have curled. It reports whether all were closed.
func split(text string) (words []string, closed bool) {
	const quotes = `"“”`
	quoted := false
	var word strings.Builder
	for _, c := range text + " " {
		switch {
		case strings.ContainsRune(quotes, c):
			quoted = !quoted
		case quoted || !unicode.IsSpace(c):
			word.WriteRune(c)
		case word.Len() > 0:
			words = append(words, word.String())
			word.Reset()
		}
	}
	return words, !quoted
}
