package lint

import (
	"slices"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/routinedir"
	"github.com/remit-run/remit/tools"
)

// NestedWarning is what there is to say of each file that Nested returns.
const NestedWarning = "this routine is in a sub-folder, so it is not loaded; move it up, or `remit apply` it"

// Nested returns the files below a folder's sub-folders that are routines.
func Nested(dir string, known []tools.Info) []string {
	return slices.DeleteFunc(routinedir.Nested(dir), func(path string) bool {
		_, err := config.LoadRoutine(path, known)
		return err != nil
	})
}
