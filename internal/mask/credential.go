package mask

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// endings are how the names of credentials end, in lower case without separators.
var endings = []string{
	"token", "secret", "password", "passwd", "passphrase", "apikey", "accesskey", "privatekey", "secretkey",
	"authorization", "cookie", "credential", "credentials",
}

// hints occur in all text that inline or Credential could match. They spare most text the regular expression.
var hints = []string{"token", "secret", "pass", "key", "authorization", "cookie", "credential", "://", "curl "}

// inline finds a credential written into a command or a URL. The value is one
// plain word, so that masking it cannot hide a command or a path from a person.
var inline = regexp.MustCompile(`(?i)` + strings.Join([]string{
	`(?:(?:token|secret|password|passwd|api[_-]?key)(?:=|["']?: ?)|--(?:token|password) )["']?([\w.+~=%-]{8,})`,
	`authorization: *(?:bearer|basic|token) +([\w.+~=%-]{8,})`,
	`://[\w.%+~-]*:([\w.%+~=!*-]+)@`,
	`\bcurl [^;|&\n]*(?:-u|--user) ["']?[\w.@+-]+:([\w.%+~=!-]+)`,
}, "|"))

var separators = strings.NewReplacer("_", "", "-", "")

// Credential reports whether a parameter, header or variable is named like a credential.
func Credential(name string) bool {
	name = separators.Replace(strings.ToLower(name))
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

func hinted(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(hints, func(hint string) bool { return strings.Contains(text, hint) })
}

// Param returns text with the values hidden, and any credential that is written inline.
func (m *Masker) Param(text string) string {
	masked, _ := m.param(text)
	return masked
}

func (m *Masker) param(text string) (masked string, found []string) {
	text = m.Text(text)
	if !hinted(text) {
		return text, nil
	}
	var spans []span
	for _, match := range inline.FindAllStringSubmatchIndex(text, -1) {
		// Just one of the four groups has matched, and the bounds of the others are -1.
		s := span{max(match[2], match[4], match[6], match[8]), max(match[3], match[5], match[7], match[9])}
		spans, found = append(spans, s), append(found, text[s.start:s.end])
	}
	return render(text, spans), found
}

// JSON returns a document with the values and credential-like members hidden,
// and the credentials that it found. Keys keep their order. A document with
// nothing to hide comes back as it is.
func (m *Masker) JSON(doc []byte) (masked []byte, credentials []string) {
	raw := string(doc)
	// an escape may hide a value until it is decoded
	mayHold := m != nil && (strings.Contains(raw, `\`) || m.Holds(raw))
	if !mayHold && !hinted(raw) {
		return doc, nil
	}
	var out []byte
	copied, key, keyEnd := 0, "", 0
	for start, end := nextString(doc, 0); start >= 0; start, end = nextString(doc, end) {
		var text string
		if json.Unmarshal(doc[start:end], &text) != nil {
			continue
		}
		if bytes.HasPrefix(bytes.TrimLeft(doc[end:], " \t\r\n"), []byte(":")) {
			key, keyEnd = text, end
			continue
		}
		hidden, found := m.param(text)
		member := string(bytes.TrimSpace(doc[keyEnd:start])) == ":"
		if member && Credential(key) && text != "" && !strings.Contains(text, "${{") {
			hidden = Hidden
			found = append(found, text[strings.LastIndexByte(text, ' ')+1:]) // without a scheme such as Bearer
		}
		credentials = append(credentials, found...)
		if hidden != text {
			quoted, _ := json.Marshal(hidden) // a string always encodes
			out, copied = append(append(out, doc[copied:start]...), quoted...), end
		}
	}
	if out == nil {
		return doc, nil
	}
	return append(out, doc[copied:]...), slices.DeleteFunc(credentials, func(c string) bool {
		return len(c) < minDerived
	})
}

// HoldsJSON reports whether any key or string of a document contains one of the values.
func (m *Masker) HoldsJSON(doc []byte) bool {
	if m == nil {
		return false
	}
	for start, end := nextString(doc, 0); start >= 0; start, end = nextString(doc, end) {
		var text string
		if json.Unmarshal(doc[start:end], &text) == nil && m.Holds(text) {
			return true
		}
	}
	return m.Holds(string(doc))
}

// nextString returns the bounds of the next JSON string with its quotes, or -1.
func nextString(doc []byte, from int) (start, end int) {
	start = bytes.IndexByte(doc[from:], '"')
	if start < 0 {
		return -1, -1
	}
	start += from
	for end = start + 1; end < len(doc); end++ {
		switch doc[end] {
		case '\\':
			end++
		case '"':
			return start, end + 1
		}
	}
	return -1, -1
}
