package snapshot

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// movement prints the commits that lie between $old and $new, and how their files differ.
const movement = `
export GIT_OPTIONAL_LOCKS=0 GIT_NO_REPLACE_OBJECTS=1 LC_ALL=C
g() { git -c core.fsmonitor=false -c core.quotePath=false -c log.showSignature=false --no-pager "$@"; }
list() {
	g log --no-color --max-count="$max_commits" --format="$1 commit %h %s (%an)" "$2" -- || exit 1
	more=$(($(g rev-list --count "$2" --) - max_commits))
	if ((more > 0)); then echo "and $more more"; fi
}
printf '\n%s diff\n' "$mark"
list new "$old..$new"
list dropped "$new..$old"
g diff --no-ext-diff --no-textconv --no-color --submodule=short "$old" "$new" -- | head -c "$max_bytes"
`

var leadingID = regexp.MustCompile(`^[0-9a-f]{40,}`)

// Diff shows how a snapshot differs from an earlier state, whose texts are among the copies. State is the
// snapshot's own, as it is stored.
func (s Subject) Diff(ctx context.Context, before, state State, now Snapshot, copies Copies) string {
	var out strings.Builder
	moves := map[[2]string]bool{} // HEAD and its branch mostly move together
	for _, name := range before.differing(state) {
		if out.Len() > MaxDiff {
			break
		}
		move := [2]string{leadingID.FindString(before[name]), leadingID.FindString(state[name])}
		text, readable := now.texts[name]
		switch top := now.repositories[name]; {
		case move[0] != "" && move[1] != "" && top != "":
			if move[0] != move[1] && !moves[move] {
				moves[move] = true
				fmt.Fprintf(&out, "%s:\n%s\n", name, s.movement(ctx, top, move[0], move[1]))
			}
		case readable && strings.HasPrefix(name, uncommitted):
			fmt.Fprintf(&out, "%s, as they are now:\n%s", name, text)
		case readable:
			old, kept := copies.read(before[name])
			if !kept && before[name] != "" {
				fmt.Fprintf(&out,
					"%s: this worker has no copy of the earlier text, so all of the new one follows\n", name)
			} else if old == text {
				fmt.Fprintf(&out, "%s: only its mode or a masked value differs\n", name)
			}
			out.WriteString(udiff.Unified(name, name, old, text))
		case state[name] != "" && strings.HasPrefix(name, aFile):
			fmt.Fprintf(&out,
				"%s: not shown, because it is a folder, is too large, is not text or may hold credentials\n", name)
		case state[name] != "" && strings.HasPrefix(name, uncommitted):
			fmt.Fprintf(&out, "%s: too large to show\n", name)
		}
	}
	return s.diff(strings.TrimSuffix(out.String(), "\n"))
}

func (s Subject) movement(ctx context.Context, top, from, to string) string {
	out, err := s.sections(ctx, top, append(gitDirs(top), top), movement, variables{"old": {from}, "new": {to}})
	if err != nil {
		return "the commits between cannot be shown: " + s.line(err.Error())
	}
	return out["diff"]
}
