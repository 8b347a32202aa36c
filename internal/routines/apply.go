package routines

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// editBatch is how many routines share a transaction.
const editBatch = 1000

// Apply stores routines, all or none, as those of a routines folder or of none.
func Apply(ctx context.Context, st *storage.Store, author, folder string, routines []jobctx.Routine) error {
	if linked := namesWithLinks(routines); len(linked) > 0 {
		stored, err := st.Routines(ctx)
		if err != nil {
			return err
		}
		faults := NewGraph(stored, routines...).Faults(linked...)
		if i := slices.IndexFunc(linked, func(name string) bool { return faults[name] != nil }); i >= 0 {
			return faults[linked[i]]
		}
	}
	return save(ctx, st, author, folder, routines)
}

func namesWithLinks(routines []jobctx.Routine) (names []string) {
	for i := range routines {
		if len(Links(&routines[i])) > 0 {
			names = append(names, routines[i].Name)
		}
	}
	return names
}

// withoutCycles moves those of a folder's routines whose links are at fault among the broken ones.
// Their stored versions then stay, and may in turn put others at fault.
func withoutCycles(
	stored []resource.Routine, folder string, routines []jobctx.Routine, broken map[string]error,
) []jobctx.Routine {
	for {
		staying := slices.DeleteFunc(slices.Clone(stored), func(r resource.Routine) bool {
			return r.Folder == folder && broken[r.File] == nil
		})
		faults := NewGraph(staying, routines...).Faults(namesWithLinks(routines)...)
		if len(faults) == 0 {
			return routines
		}
		routines = slices.DeleteFunc(slices.Clone(routines), func(r jobctx.Routine) bool {
			if faults[r.Name] != nil {
				broken[r.File] = faults[r.Name]
			}
			return faults[r.Name] != nil
		})
	}
}

func save(ctx context.Context, st *storage.Store, author, folder string, routines []jobctx.Routine) error {
	byName := map[string]jobctx.Routine{}
	for _, r := range routines {
		if other, taken := byName[r.Name]; taken {
			return refusal.Invalidf("%s and %s both name the routine %q; give one another `name`",
				other.File, r.File, r.Name)
		}
		if err := Validate(&r); err != nil {
			return err
		}
		byName[r.Name] = r
	}
	now := st.Now()
	return st.Edit(ctx, slices.Sorted(maps.Keys(byName)), author, func(stored *resource.Routine) (string, error) {
		r := byName[stored.Name]
		same := stored.Paused != resource.Removed && stored.Schedule == r.Schedule && stored.Timezone == r.Timezone &&
			stored.At.Equal(r.At)
		stored.Routine, stored.Folder, stored.Problem = r, folder, ""
		if stored.Paused == resource.Removed {
			stored.Paused, stored.AlsoPaused = stored.AlsoPaused, ""
		} else if stored.AlsoPaused == resource.Removed {
			stored.AlsoPaused = ""
		}
		if same {
			SetNextSlot(stored, stored.NextSlot)
			return "applied", nil
		}
		return "applied", Restart(stored, now)
	})
}

// Sync makes the stored routines of a folder match its files. Broken has the error
// of each file that did not load, by path: its routine keeps running as it was, and
// shows the error. A routine whose file has gone stops, and keeps its history.
func Sync(
	ctx context.Context, st *storage.Store, folder string, routines []jobctx.Routine, broken map[string]error,
) error {
	const author = "the routines folder"
	stored, err := st.Routines(ctx)
	if err != nil {
		return err
	}
	given := broken
	broken = map[string]error{}
	maps.Copy(broken, given)
	routines = withoutCycles(stored, folder, routines, broken)
	for some := range slices.Chunk(routines, editBatch) {
		if err := save(ctx, st, author, folder, some); err != nil {
			return err
		}
	}
	present := map[string]bool{}
	for _, r := range routines {
		present[r.Name] = true
	}
	var absent []string
	unapplied := maps.Clone(broken)
	for _, r := range stored {
		if r.Folder == folder && !present[r.Name] {
			delete(unapplied, r.File) // its routine shows the error
			absent = append(absent, r.Name)
		}
	}
	var problems []resource.FileProblem
	for path, err := range unapplied {
		problems = append(problems, resource.FileProblem{Path: path, Problem: err.Error()})
	}
	if err := st.SetFileProblems(ctx, folder, problems); err != nil {
		return err
	}
	return Edit(ctx, st, author, absent, func(r *resource.Routine) (string, error) {
		if err := broken[r.File]; err != nil {
			r.Problem = err.Error()
			return "", nil
		}
		r.Problem = ""
		// The file may be back in a moment, and that must undo neither a pause nor a revocation.
		if r.Paused == resource.Revoked {
			r.AlsoPaused = resource.Removed
		} else if r.Paused != resource.Removed {
			r.Paused, r.AlsoPaused = resource.Removed, r.Paused
		}
		SetNextSlot(r, time.Time{})
		return "its file was removed", nil
	})
}

// Edit changes routines that must exist.
func Edit(
	ctx context.Context, st *storage.Store, author string, names []string,
	change func(*resource.Routine) (string, error),
) error {
	return st.Edit(ctx, names, author, func(r *resource.Routine) (string, error) {
		if r.Version == 0 {
			return "", refusal.NoRoutine(r.Name)
		}
		return change(r)
	})
}
