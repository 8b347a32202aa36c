package supervisor

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	accessRead = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	accessFile = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE |
		unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE
	accessNodes = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
	accessAll   = unix.LANDLOCK_ACCESS_FS_TRUNCATE<<1 - 1 // every right of version 3
)

// ABI returns the kernel's Landlock version, or 0 if it has none.
func ABI() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// restrict applies Landlock to the calling thread alone, which libraries for
// it do not offer. In namespaces the mounts already bound files, and Landlock
// adds what they cannot: it closes the host's sockets inside a scope.
func restrict(spec *Spec) error {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: accessAll}
	places := spec.Places
	if spec.Mode == Namespaces {
		if spec.ABI < SocketABI {
			return nil
		}
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
		places = []Place{{Path: "/", Kind: Writable, Guard: true}}
	}
	if spec.ABI >= SignalABI {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)),
		unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer closeFD(int(ruleset))
	for _, place := range places {
		if err := place.failure("grant", grant(ruleset, place)); err != nil {
			return err
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func grant(ruleset uintptr, place Place) error {
	fd, err := openExact(unix.AT_FDCWD, place.Path)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	rule := unix.LandlockPathBeneathAttr{Parent_fd: int32(fd), Allowed_access: accessRead}
	if place.Kind == Writable || place.Kind == Device {
		rule.Allowed_access = accessAll &^ accessNodes
	}
	if !isDir(fd) {
		rule.Allowed_access &= accessFile
	}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH,
		uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
