package crontab

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/remit-run/remit/internal/shellword"
)

var (
	notInName = regexp.MustCompile(`[^\pL\pM\pN_]+`)
	separator = regexp.MustCompile(`&&|\|\||;|\{ |\bthen\b`)
	// preliminary matches the commands that only prepare for an entry's real work.
	preliminary = regexp.MustCompile(`^(cd|test|\[|if|fi|command|sleep|\.|source|export|umask|set|perl)$`)
)

// name makes a routine's name from the crontab's and the entry's main program.
func (c *importer) name(command string) string {
	program := ""
	for _, part := range separator.Split(command, -1) {
		words := slices.DeleteFunc(strings.Fields(part), func(word string) bool { return strings.Contains(word, "=") })
		if len(words) > 0 && shellword.Plain(path.Base(words[0])) && !preliminary.MatchString(words[0]) {
			program = path.Base(words[0])
			break
		}
	}
	name := cmp.Or(slug(c.opts.Name), "cron")
	program = slug(strings.TrimSuffix(program, path.Ext(program)))
	if program != "" && program != name {
		name += "-" + program
	}
	return name
}

// unique takes a name, with a number after it if it is taken already.
func (c *importer) unique(name string) string {
	unique := name
	for c.names[unique] > 0 {
		c.names[name]++
		unique = name + "-" + strconv.Itoa(c.names[name])
	}
	c.names[unique] = 1
	return unique
}

func slug(text string) string {
	return strings.Trim(fmt.Sprintf("%.24s", notInName.ReplaceAllString(strings.ToLower(text), "-")), "-")
}

// survey notes the names that existing routines and their files have, and the entries that they came from.
func (c *importer) survey() {
	c.holders, c.sources = map[string]string{}, map[string]string{}
	for _, e := range c.opts.Existing {
		for line := range strings.Lines(string(e.Text)) {
			if strings.HasPrefix(line, sourceMark) {
				c.sources[strings.TrimRight(line, "\r\n")] = e.Path
			}
		}
		if e.Name == "" {
			continue // it may be a damaged routine of the same entry, so the clash is left for a person to settle
		}
		stem := strings.TrimSuffix(filepath.Base(e.Path), filepath.Ext(e.Path))
		for _, name := range []string{strings.ToLower(stem), strings.ToLower(e.Name)} { // some file systems ignore case
			c.names[name], c.holders[name] = 1, e.Path
		}
	}
}
