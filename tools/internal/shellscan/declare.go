package shellscan

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// declClause scans declare and its like where the parser has read their arguments as assignments.
func (s *scanner) declClause(clause *syntax.DeclClause) {
	c := call{source: s.source(clause), args: []arg{{text: clause.Variant.Value}}}
	var d declaration
	var spelt *spelling
	if clause.Variant.Value == "export" {
		spelt = &spelling{}
	}
	for _, a := range clause.Args {
		var word arg
		switch {
		case a.Name == nil:
			word = s.word(a.Value)
			s.declareWord(&d, c.args[0].text, word, c.source)
		case a.Naked && a.Index != nil:
			word = unknown
			s.opaque(c.source, whySubscript)
		case a.Naked:
			word = arg{text: a.Name.Value}
			s.declareWord(&d, c.args[0].text, word, c.source)
		default:
			word = s.assignment(a, spelt)
			_, value, _ := strings.Cut(word.text, "=")
			s.declared(d, a.Name.Value, a.Array == nil && arg{text: value}.mayStart("("), c.source)
		}
		c.args = append(c.args, word)
	}
	s.emit(c, "")
	if spelt != nil && spelt.text != "" {
		s.mustSpell(join("export", c.args[1:]), "it changes what other commands run")
	}
}

// A declaration holds the attributes that declare's options have given so far.
type declaration struct{ array, integer bool }

func (s *scanner) declare(variant string, args []arg, source string) {
	var d declaration
	for _, a := range args {
		s.declareWord(&d, variant, a, source)
	}
}

// declareWord scans one option, name or assignment of declare and its like.
func (s *scanner) declareWord(d *declaration, variant string, word arg, source string) {
	if word.literal() && (word.mayStart("-") || word.mayStart("+")) {
		d.array = d.array || strings.ContainsAny(word.text, "aA")
		d.integer = d.integer || strings.Contains(word.text, "i")
		if strings.Trim(word.text, "-+aAifFglprux") != "" && (variant != "export" || word.text != "-n") {
			s.opaque(source, "a name reference can stand for any variable")
		}
		return
	}
	name, value, assigns := strings.Cut(word.text, "=")
	switch {
	case !word.single() || !syntax.ValidName(name):
		s.opaque(source, whySubscript)
	case assigns:
		s.assign(name, arg{text: value}, source)
	case variant != "export" && variant != "readonly":
		s.assign(name, arg{}, source) // within a function, this hides the outer value
	}
	s.declared(*d, name, arg{text: value}.mayStart("("), source)
}

// declared records what a declaration's attributes mean for one name.
func (s *scanner) declared(d declaration, name string, mayBeList bool, source string) {
	if d.array {
		s.note(name, isArray)
	}
	if d.integer {
		s.require(name, mustBeNumber, source)
	}
	if mayBeList {
		s.require(name, mustBeScalar, source)
	}
}
