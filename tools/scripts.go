package tools

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/realpath"
)

const (
	// maxScript is how much of each file is searched, and maxProgram of one that is executable.
	maxScript  = 1 << 20
	maxProgram = 64 << 20
	// maxLookups bounds the paths that one search tries.
	maxLookups = 200_000
)

var (
	fileWord = regexp.MustCompile(`[\pL\pN_./@+-]+`)
	// sourceEndings mark scripts. An import may leave them out.
	sourceEndings = []string{"", ".sh", ".bash", ".py", ".js", ".mjs", ".ts", ".rb", ".pl", ".php", ".mk"}
	// indirection matches ${!name}, which reads a variable whose name is known only at run time.
	indirection = regexp.MustCompile(`\$\{!\w+[}:*@]`)
	// impliedFiles are what programs run without being given their names.
	impliedFiles = map[string][]string{
		"make": {"GNUmakefile", "makefile", "Makefile"}, "just": {"justfile", "Justfile"}, "rake": {"Rakefile"},
		"npm": {"package.json"}, "pnpm": {"package.json"}, "yarn": {"package.json"}, "task": {"Taskfile.yml"},
	}
)

// A scriptSearch looks for a variable in the files that a command names, and in those that its scripts name in turn.
type scriptSearch struct {
	variable string
	pattern  *regexp.Regexp // of its use in text
	readable func(path string) bool
	dirs     []string // that the command works in
	programs []string // the folders of its PATH
	tried    map[string]bool
	pending  []string
}

// searchCommand says where a shell call, or a script that it can be seen to run, may use a variable.
// It returns "" if nothing does.
func (a *authority) searchCommand(r *decision, variable string) string {
	pattern := variableUse(variable)
	texts := append(slices.Collect(maps.Values(r.env)), r.summary)
	for _, subject := range r.intent.Subjects {
		texts = append(texts, subject.Text)
	}
	text := strings.Join(texts, "\n")
	if pattern.MatchString(text) || indirection.MatchString(text) {
		return "the command may use it"
	}
	toolchains := a.host.toolchains.Read()
	s := scriptSearch{
		variable: variable, pattern: pattern, dirs: []string{a.workspace}, tried: map[string]bool{},
		programs: filepath.SplitList(os.Getenv("PATH") + string(filepath.ListSeparator) + r.env["PATH"]),
		readable: func(path string) bool {
			return r.exec == jobctx.ExecHost || inAny(toolchains, path) || a.outsidePath(r, path, false) == nil
		},
	}
	if r.intent.Targets != nil {
		targets := r.intent.Targets()
		s.dirs = append(s.dirs, targets.Dirs...)
		s.pending = slices.Clone(targets.Files)
	}
	s.follow(text)
	return s.run(a.workspace)
}

func (s *scriptSearch) run(workspace string) string {
	for i := 0; i < len(s.pending); i++ {
		if len(s.tried) > maxLookups {
			return "the command's scripts are too many to search for it"
		}
		path, err := realpath.Resolve(workspace, s.pending[i])
		if err != nil || !s.readable(path) {
			continue
		}
		content := readScript(path)
		if s.occursIn(content) {
			return path + " may use it"
		}
		if isScript(path, content) && !slices.Contains(s.programs, filepath.Dir(s.pending[i])) {
			s.follow(string(content), filepath.Dir(path))
		}
	}
	return ""
}

func (s *scriptSearch) occursIn(content []byte) bool {
	if bytes.ContainsRune(content, 0) { // a compiled program's strings may run into one another
		return bytes.Contains(content, []byte(s.variable))
	}
	return s.pattern.Match(content)
}

// follow queues the files that the words of a text could name: as programs, or from the command's folders or others.
func (s *scriptSearch) follow(text string, otherDirs ...string) {
	dirs := slices.Concat(s.dirs, otherDirs)
	for _, word := range fileWord.FindAllString(text, -1) {
		s.try(word)
		for _, dir := range s.programs {
			s.try(filepath.Join(dir, word))
		}
		for _, dir := range dirs {
			for _, name := range impliedFiles[word] {
				s.try(filepath.Join(dir, name))
			}
			for _, ending := range sourceEndings {
				s.try(filepath.Join(dir, word+ending)) // a leading slash may have followed "$(dirname "$0")"
			}
		}
	}
}

func (s *scriptSearch) try(path string) {
	if s.tried[path] || len(s.tried) > maxLookups || !filepath.IsAbs(path) || inAny(kernelFolders, path) {
		return
	}
	s.tried[path] = true
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		s.pending = append(s.pending, path)
	}
}

// isScript tells a file that may run others from data, whose words would only lead the search astray.
func isScript(path string, content []byte) bool {
	for _, names := range impliedFiles {
		if slices.Contains(names, filepath.Base(path)) {
			return true
		}
	}
	ending := filepath.Ext(path)
	if bytes.HasPrefix(content, []byte("#!")) || ending != "" && slices.Contains(sourceEndings, ending) {
		return true
	}
	info, err := os.Stat(path) // bash runs an executable text file even without "#!"
	return err == nil && info.Mode()&0o111 != 0 && !bytes.ContainsRune(content, 0)
}

// readScript returns the start of the regular file at a real path, or nothing.
func readScript(path string) []byte {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || inAny(kernelFolders, path) {
		return nil
	}
	limit := int64(maxScript)
	if info.Mode()&0o111 != 0 {
		limit = maxProgram
	}
	content, _, _ := realpath.Read(path, limit) // what could be read is searched
	return content
}
