package template

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Names of inputs and steps may hold hyphens, which the expression language would read as minus signs. So
// references are found before it sees the text, and each is replaced by a call that fetches its value when needed.
const (
	quoted = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`"
	name   = `[\pL\pN_][\pL\pM\pN_-]*`
	key    = `\.` + name + `|\["[^"]+"\]|\['[^']+'\]`
)

var token = regexp.MustCompile(quoted + `|\.\.|\.[\pL_][\pL\pN_]*` +
	`|(?P<kind>inputs|steps|secrets|state|job)(?P<key>` + key + `)(?P<field>\.\w+)?` +
	`|(?P<item>item)(?:\.\w+)?\b` +
	`|(?P<step>` + name + `)\.(?P<outcome>succeeded|failed|skipped)\b` +
	`|[\pL\pN_]+`)

var (
	stepFields = []Field{Output, Stdout, Stderr, ExitCode, JSON, Succeeded, Failed, Skipped}
	jobNames   = []string{JobID, JobRoutine, JobScheduledAt, JobState, JobReason}
)

// scan returns an expression's references, and its text with calls in their places.
func scan(source string) (code string, refs []Ref, err error) {
	code = token.ReplaceAllStringFunc(source, func(text string) string {
		ref, rest, problem := readRef(text)
		if problem != nil {
			err = problem
		}
		if ref.Kind == "" {
			return text
		}
		refs = append(refs, ref)
		return fmt.Sprintf("%s(%d)%s", fetcherOf(ref), len(refs)-1, rest)
	})
	return code, refs, err
}

// readRef returns the reference that a token starts with, if any, and the rest of the token.
func readRef(text string) (ref Ref, rest string, err error) {
	match := token.FindStringSubmatch(text)
	group := func(name string) string { return match[token.SubexpIndex(name)] }
	switch {
	case group("item") != "":
		return Ref{Kind: ItemRef}, strings.TrimPrefix(text, group("item")), nil
	case group("step") != "":
		return Ref{StepRef, group("step"), Field(group("outcome"))}, "", nil
	}
	ref = Ref{Kind: RefKind(group("kind")), Name: strings.Trim(group("key"), `.["']`)}
	if ref.Kind == JobRef && !slices.Contains(jobNames, ref.Name) {
		err = fmt.Errorf("a job has no %q: write one of %s", ref.Name, strings.Join(jobNames, ", "))
	}
	if ref.Kind != StepRef {
		return ref, group("field"), err
	}
	ref.Field = Field(strings.TrimPrefix(group("field"), "."))
	if !slices.Contains(stepFields, ref.Field) {
		err = fmt.Errorf("steps.%s needs one of .output, .stdout, .stderr, .exit_code, .json, "+
			".succeeded, .failed or .skipped after it", ref.Name)
	}
	return ref, "", err
}
