package storage

import (
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// appendJSON adds a record to a journal row, as the line that encoding/json would write.
// An event sets few of its many fields, and finding them by reflection takes a tenth
// of a quick job's time. A test holds this list to the fields of the type.
func (r *record) appendJSON(lines []byte) ([]byte, error) {
	o := object{text: strconv.AppendInt(append(lines, `{"seq":`...), r.Seq, 10)}
	o.text = append(r.Time.AppendFormat(append(o.text, `,"time":"`...), time.RFC3339Nano), '"')
	o.string("type", string(r.Type))

	o.string("routine", r.Routine)
	o.string("worker", r.Worker)
	o.string("workspace", r.Workspace)
	member(&o, "tools", r.Tools, r.Tools != nil)
	member(&o, "permissions", r.Permissions, r.Permissions != nil)
	member(&o, "scopes", r.Scopes, r.Scopes != nil)
	member(&o, "overrides", r.Overrides, r.Overrides != jobctx.Overrides{})

	o.string("call", string(r.Call))
	o.string("tool", string(r.Tool))
	o.string("step", r.Step)
	o.number("attempt", r.Attempt)
	member(&o, "params", r.Params, r.Params != nil)
	o.string("digest", r.Digest)
	o.string("summary", r.Summary)
	o.flag("ok", r.OK)
	o.string("output", r.Output)
	o.string("error", r.Error)
	member(&o, "uses", r.Uses, r.Uses != nil)
	o.flag("untrusted", r.Untrusted)
	o.flag("inherited", r.Inherited)
	o.flag("logged", r.Logged)
	o.flag("cut", r.Cut)
	o.flag("kept", r.Kept)
	o.number("exit_code", r.ExitCode)
	o.string("child", string(r.Child))
	o.string("item", r.Item)
	o.number("items", r.Items)

	o.string("memo", r.Memo)
	member(&o, "data", r.Data, r.Data != nil)
	member(&o, "usage", r.Usage, r.Usage != jobctx.Usage{})

	o.string("action", string(r.Action))
	o.string("layer", string(r.Layer))
	o.string("rule", r.Rule)
	o.string("requirement", string(r.Requirement))
	o.string("reason", r.Reason)
	o.string("subject", r.Subject)
	o.string("remedy", r.Remedy)
	o.string("more_remedies", r.MoreRemedies)

	o.string("approval_id", string(r.ApprovalID))
	o.string("decision", string(r.Decision))
	o.string("by", r.By)
	o.string("note", r.Note)

	o.string("state", string(r.State))
	o.string("detail", r.Detail)
	o.string("ruleset", r.Ruleset)
	member(&o, "sealed", r.Sealed, r.Sealed != nil)
	return append(o.text, "}\n"...), o.err
}

// An object is JSON text that has its first member. Zero values are left out of it.
type object struct {
	text []byte
	err  error
}

func (o *object) key(name string) {
	o.text = append(append(append(o.text, `,"`...), name...), `":`...)
}

func (o *object) flag(name string, set bool) {
	if set {
		o.key(name)
		o.text = append(o.text, "true"...)
	}
}

func (o *object) number(name string, n int) {
	if n != 0 {
		o.key(name)
		o.text = strconv.AppendInt(o.text, int64(n), 10)
	}
}

// string leaves all escaping to encoding/json.
func (o *object) string(name, value string) {
	if value == "" {
		return
	}
	for _, c := range []byte(value) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			member(o, name, value, true)
			return
		}
	}
	o.key(name)
	o.text = append(append(append(o.text, '"'), value...), '"')
}

func member[T any](o *object, name string, value T, set bool) {
	if set {
		encoded, err := json.Marshal(value)
		o.key(name)
		o.text, o.err = append(o.text, encoded...), errors.Join(o.err, err)
	}
}
