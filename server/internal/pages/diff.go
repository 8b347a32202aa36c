package pages

import (
	"slices"
	"strings"
)

// A text with more lines or bytes than these is folded, so that it does not bury what follows.
const (
	foldLines = 40
	foldBytes = 4000
)

func countLines(text string) int { return strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1 }

func isLong(text string) bool { return len(text) > foldBytes || countLines(text) > foldLines }

// mayScroll reports whether a value may be taller than its box on a phone. The keyboard must then reach the box.
func mayScroll(text string) bool { return len(text) > 100 || countLines(text) > 3 }

// A diff is a unified diff, in runs of lines of one kind.
type diff struct {
	Runs           []diffRun
	Added, Removed int
	Files          int
}

type diffRun struct{ Class, Text string }

var diffClasses = map[byte]string{'+': "added", '-': "removed", '@': "hunk"}

// startsFile reports whether lines begin with the two that name a file, before its first hunk.
func startsFile(lines []string) bool {
	return len(lines) > 2 &&
		strings.HasPrefix(lines[0], "--- ") && strings.HasPrefix(lines[1], "+++ ") && strings.HasPrefix(lines[2], "@@")
}

func readDiff(text string) (d diff) {
	lines := slices.Collect(strings.Lines(text))
	start, end := 0, 0 // of the last run, in text
	for i, line := range lines {
		class := diffClasses[line[0]]
		switch {
		case startsFile(lines[i:]):
			class = "hunk"
			d.Files++
		case i > 0 && startsFile(lines[i-1:]):
			class = "hunk"
		case class == "added":
			d.Added++
		case class == "removed":
			d.Removed++
		}
		if i == 0 || d.Runs[len(d.Runs)-1].Class != class {
			d.Runs, start = append(d.Runs, diffRun{Class: class}), end
		}
		end += len(line)
		d.Runs[len(d.Runs)-1].Text = text[start:end]
	}
	return d
}
