package builtin

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/remit-run/remit/internal/plain"
)

const (
	// maxShownLines bounds the line numbers and the lines in advice on a patch.
	maxShownLines = 20
	// maxShownLine bounds one line of a file in advice or a search's result.
	maxShownLine = 300
	// nearestLead starts the part of an error that quotes the file.
	nearestLead = ". The nearest match is at"
)

// linesOf lists the lines at which a part starts in text.
func linesOf(text, part string) string {
	var numbers []string
	for line := 1; len(numbers) < maxShownLines; {
		before, after, found := strings.Cut(text, part)
		if !found {
			return strings.Join(numbers, ", ")
		}
		line += strings.Count(before, "\n")
		numbers = append(numbers, strconv.Itoa(line))
		line += strings.Count(part, "\n")
		text = after
	}
	return strings.Join(numbers, ", ") + " and maybe more"
}

// nearestMatch shows the lines of text that are most like a part which is not in it, or nothing if none is close.
func nearestMatch(text, part string) string {
	lines := strings.Split(text, "\n")
	wanted := strings.Split(strings.TrimSpace(part), "\n")
	wanted = wanted[:min(len(wanted), maxShownLines)]
	have, want := squeezed(lines), squeezed(wanted)
	best, bestScore := 0, 0
	for start := range have {
		score := 0
		for i := 0; i < len(want) && start+i < len(have); i++ {
			score += likeness(have[start+i], want[i])
		}
		if score > bestScore {
			best, bestScore = start, score
		}
	}
	if bestScore == 0 || 2*bestScore < len(strings.Join(want, "")) {
		return ""
	}
	advice := fmt.Sprintf("%s line %d:", nearestLead, best+1)
	for _, line := range lines[best:min(best+len(want), len(lines))] {
		advice += "\n" + shownLine(line)
	}
	return advice
}

// squeezed returns lines without their white space.
func squeezed(lines []string) []string {
	out := make([]string, len(lines))
	for i, line := range lines {
		out[i] = strings.Join(strings.Fields(line), "")
	}
	return out
}

// likeness counts the bytes of a wanted line that another has: all, or those at its start and its end.
func likeness(line, wanted string) int {
	if strings.Contains(line, wanted) {
		return len(wanted)
	}
	shortest := min(len(line), len(wanted))
	head, tail := 0, 0
	for head < shortest && line[head] == wanted[head] {
		head++
	}
	for head+tail < shortest && line[len(line)-1-tail] == wanted[len(wanted)-1-tail] {
		tail++
	}
	return head + tail
}

func shownLine(line string) string {
	line = strings.TrimSuffix(line, "\r")
	return plain.Head(line, maxShownLine, fmt.Sprintf("[… %d bytes cut]", len(line)-maxShownLine))
}
