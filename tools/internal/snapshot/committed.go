package snapshot

import (
	"context"
	"strings"
)

// Committed returns the id of each file below the workspace in its repository's latest commit, by its path from
// the workspace. It returns nil if there is no repository, no commit, or no sandbox to run git in.
func (s Subject) Committed(ctx context.Context) map[string]string {
	top := s.repository(s.Workspace)
	if top == "" {
		return nil
	}
	var listing strings.Builder
	const script = "git --no-replace-objects ls-tree -r -z HEAD 2>/dev/null"
	exit, err := s.Run(ctx, s.Workspace, script, gitFolders(top), &listing)
	if err != nil || exit != 0 {
		return nil
	}
	ids := map[string]string{}
	for entry := range strings.SplitSeq(listing.String(), "\x00") { // MODE TYPE ID, a tab, and the path
		if facts, name, ok := strings.Cut(entry, "\t"); ok {
			ids[name] = facts[strings.LastIndexByte(facts, ' ')+1:]
		}
	}
	return ids
}
