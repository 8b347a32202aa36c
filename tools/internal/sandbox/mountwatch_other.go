//go:build !linux

package sandbox

// mountChanges is never called outside Linux, which has no namespaces.
func mountChanges() uint64 { return 0 }
