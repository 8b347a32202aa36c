package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/realpath"
	"github.com/remit-run/remit/tools/internal/sandbox"
	"github.com/remit-run/remit/tools/internal/snapshot"
)

// maxAdvice bounds the lines that Remit adds to one call's output.
const maxAdvice = 10

// tell adds a line of Remit's to the call's output, once.
func (c *Call) tell(line string) {
	c.mu.Lock()
	fresh := len(c.advice) < maxAdvice && !slices.Contains(c.advice, line)
	if fresh {
		c.advice = append(c.advice, line)
	}
	c.mu.Unlock()
	if fresh {
		c.say(line)
	}
}

// say writes a line of Remit's to the call's output, apart from any that the command left unfinished.
func (c *Call) say(line string) {
	line = "remit: " + clipped(c.masker.Text(line), maxRemedy)
	if c.output().midLine() {
		line = "\n" + line
	}
	_, _ = fmt.Fprintln(c, line) // it fails only once the call is over
}

// advise tells what a scope refused.
func (c *Call) advise(v *jobctx.Verdict) {
	c.noteRefusal(v)
	if v.Remedy == "" {
		c.tell(v.Reason + " (" + v.Subject + ")")
	} else {
		c.tell(fmt.Sprintf("%s; to permit it, add to the %s layer: %s", v.Reason, v.Layer, v.Remedy))
	}
}

var (
	fileError = regexp.MustCompile(
		`read-only file system|permission denied|no such file or directory|operation not permitted|erofs|eacces|enoent`)
	pathLike = regexp.MustCompile(
		`'([^']+)'|"([^"]+)"|‘([^’]+)’|([^\s:'"‘’,()]*/[^\s:'"‘’,()]+)|([^\s:]+): (?i:read-only|permission)`)
	writing = regexp.MustCompile(`(?i)read-only|EROFS|creat|touch|writ|mkdir|remove|tee:|^bash: `)
)

// adviseOnPaths looks in the output for files that the sandbox kept from the command. The kernel itself tells nobody.
func (c *Call) adviseOnPaths(cmd sandbox.Command, failed bool) {
	s, output := c.session, c.output().recent()
	if strings.Contains(output, "not a git repository") && s.job.Plan.Workspace != "" {
		for _, path := range snapshot.Repository(s.workspace) {
			if v := s.outsidePath(c.decision, path, true); v != nil {
				c.advise(v)
			}
		}
	}
	looked := 0
	for line := range strings.Lines(output) {
		if looked >= 5*maxAdvice || !strings.ContainsAny(line, ":[") || !fileError.MatchString(strings.ToLower(line)) {
			continue
		}
		looked++
		for _, match := range pathLike.FindAllStringSubmatch(line, 4) {
			if path, err := realpath.Resolve(s.workspace, strings.Join(match[1:], "")); err == nil {
				c.adviseOnPath(path, writing.MatchString(line))
			}
		}
	}
	for _, path := range missing(cmd.Write) {
		// A command can make such a path in its private /tmp without any error, and then loses what it wrote.
		if failed || looked > 0 || fspath.Within("/tmp", path) {
			c.tell(path + " is in the write scope but does not exist, so commands cannot write there; create it first")
		}
	}
}

const (
	sharedMemoryDir    = "/dev/shm"
	sharedMemoryRemedy = `write: ["/dev/shm"]`
)

// sharedMemory matches the errors of programs that need /dev/shm, many of which do not name it.
var sharedMemory = regexp.MustCompile(`/dev/shm|SemLock|sem_open|shm_open|shared_memory`)

// adviseOnLandlock tells of what Landlock keeps from a command, and namespaces would not.
func (c *Call) adviseOnLandlock(failed bool) {
	if sandbox.InUse() != sandbox.Landlock {
		return
	}
	output := c.output().recent()
	lower := strings.ToLower(output)
	refused := strings.Contains(lower, "permission denied") || strings.Contains(lower, "eacces")
	if refused && sharedMemory.MatchString(output) && !inAny(c.decision.scopes().Write, sharedMemoryDir) {
		c.tell(`this machine's sandbox has no private /dev/shm; use $TMPDIR, or share the machine's with ` +
			sharedMemoryRemedy + ", or allow user namespaces (`remit doctor` says how)")
	}
	if failed || strings.Contains(lower, "not permitted") {
		if finding := sandbox.Connections(); !finding.OK {
			c.tell(finding.Detail + "; if this one needs to, " + finding.Remedy)
		}
	}
}

func (c *Call) adviseOnPath(path string, write bool) {
	s := c.session
	info, absent := os.Lstat(path)
	_, noParent := os.Lstat(filepath.Dir(path))
	switch {
	case inAny(kernelFolders, path) || fspath.Within(s.cacheHome(), path) ||
		!write && inAny(s.host.toolchains.Read(), path):
		return
	case absent == nil && info.Mode().Type() == os.ModeSocket: // that takes `sockets`, and no file scope
		return
	case absent != nil && (!write || noParent != nil):
		return
	case absent != nil && filepath.Dir(path) == "/tmp":
		c.tell("this machine's sandbox has no private /tmp; use $TMPDIR")
		return
	case absent != nil && s.outsidePath(c.decision, path, true) != nil:
		path = filepath.Dir(path) // making a file takes its folder
	}
	if v := s.outsidePath(c.decision, path, write); v != nil {
		c.advise(v)
	}
}

func missing(paths []string) []string {
	there := existing(paths)
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return inAny(there, path) })
}
