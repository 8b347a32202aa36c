package view

import (
	"os"
	"strconv"
	"strings"

	"github.com/remit-run/remit/internal/document"
)

// placeIn returns "file:line" for where a remedy goes:
// the last rule, the scope's entries, or the block that lacks them.
// That is in a step's limit, or in approval if step is 0. It returns the file alone if it cannot be read here.
func placeIn(file string, step int, remedy string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > document.MaxBytes {
		return file
	}
	data, _ := os.ReadFile(file) // then it has no lines
	node, bad := document.Parse(data)
	if bad != nil {
		return file
	}
	block := "approval"
	if steps, ok := node.Get("steps"); ok && step > 0 && step <= len(steps.Value.Items) {
		node, block = steps.Value.Items[step-1], "limit"
	}
	pair, ok := node.Get(block)
	if !ok {
		return file
	}
	key, _, _ := strings.Cut(remedy, ":")
	if strings.HasPrefix(remedy, "- ") {
		key = "rules"
	}
	line := pair.Line
	if entries, ok := pair.Value.Get(key); ok {
		line = max(entries.Line, lastLine(entries.Value))
	}
	return file + ":" + strconv.Itoa(line)
}

func lastLine(node *document.Node) int {
	line := node.Line
	for _, item := range node.Items {
		line = max(line, lastLine(item))
	}
	for _, pair := range node.Pairs {
		line = max(line, pair.Line, lastLine(pair.Value))
	}
	return line
}
