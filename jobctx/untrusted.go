package jobctx

// An OnUntrusted says what more a job loses once it has read untrusted content. The zero value takes nothing more.
type OnUntrusted string

// Offline takes the network and the secrets from the commands that a model chooses.
const Offline OnUntrusted = "offline"

// AllowsByPattern reports whether patterns allow every command of a call, and not just a rule for the whole tool.
func (l Layer) AllowsByPattern(call Call) bool {
	call.Requirement = call.Requirement.known()
	matched := false
	for i := range call.Subjects {
		subject := &call.Subjects[i]
		if !subject.needsRule() {
			continue
		}
		f := l.judge(&call, subject)
		if f.action != Allow || f.by == nil || !f.by.specific(call.Tool) {
			return false
		}
		matched = true
	}
	return matched
}
