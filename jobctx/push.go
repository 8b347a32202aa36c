package jobctx

// A Push is what one `git push` in an ask would send. The remote is not contacted:
// it is taken to hold what the repository last fetched from it.
type Push struct {
	Command string `json:"command"`
	// Repository is the folder, relative to the workspace if it lies there.
	Repository string `json:"repository,omitzero"`
	// Remote is a name or a URL, and Addresses are where git sends a push to it.
	Remote    string   `json:"remote,omitzero"`
	Addresses []string `json:"addresses,omitzero"`
	// Warnings say what cannot be known yet, and what is left out here.
	Warnings []string    `json:"warnings,omitzero"`
	Refs     []PushedRef `json:"refs,omitzero"`
	// Commits are the outgoing ones, newest first. Dropped are those that a forced push takes off a branch.
	Commits []Commit `json:"commits,omitzero"`
	Dropped []Commit `json:"dropped,omitzero"`
	// Diff has the message and the changes of each of Commits.
	Diff string `json:"diff,omitzero"`
	// Uncommitted is the work tree's diff, if an earlier command of the call may commit it.
	Uncommitted string `json:"uncommitted,omitzero"`
}

// A PushedRef is a branch or tag on the remote, and what a push does to it.
type PushedRef struct {
	// Name is the full name on the remote, such as refs/heads/main.
	Name   string    `json:"name"`
	Change RefChange `json:"change"`
	// From and To are object ids. From is empty if the remote is not known to have the ref, and To if it is deleted.
	From string `json:"from,omitzero"`
	To   string `json:"to,omitzero"`
}

// A RefChange is what a push does to a ref.
type RefChange string

// The changes to a ref.
const (
	RefCreated   RefChange = "new"
	RefAdvanced  RefChange = "fast-forward"
	RefForced    RefChange = "forced"
	RefDeleted   RefChange = "deleted"
	RefUnchanged RefChange = "up to date"
	RefRejected  RefChange = "rejected"
)

// A Commit is one line of a repository's history.
type Commit struct {
	ID      string `json:"id"`
	Author  string `json:"author"`
	Subject string `json:"subject"`
}
