package supervisor

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// changeMetadata carries out chmod, chown and utimensat inside write scopes.
func (b *broker) changeMetadata(c call) error {
	chmod := func(i int) func(int) error {
		return func(fd int) error { return unix.Chmod(byFD(fd), uint32(c.args[i])) }
	}
	chown := func(i int) func(int) error {
		return func(fd int) error { return unix.Fchownat(fd, "", c.int(i), c.int(i+1), unix.AT_EMPTY_PATH) }
	}
	const noPath = -1
	var change func(fd int) error
	dir, pathArg, flags := c.int(0), 1, 0
	switch c.number {
	case amd64Chmod:
		dir, pathArg, change = unix.AT_FDCWD, 0, chmod(1)
	case amd64Chown:
		dir, pathArg, change = unix.AT_FDCWD, 0, chown(1)
	case amd64Lchown:
		dir, pathArg, flags, change = unix.AT_FDCWD, 0, unix.AT_SYMLINK_NOFOLLOW, chown(1)
	case unix.SYS_FCHMOD:
		pathArg, change = noPath, chmod(1)
	case unix.SYS_FCHMODAT:
		change = chmod(2)
	case unix.SYS_FCHMODAT2:
		flags, change = c.int(3), chmod(2)
	case unix.SYS_FCHOWN:
		pathArg, change = noPath, chown(1)
	case unix.SYS_FCHOWNAT:
		flags, change = c.int(4), chown(2)
	case unix.SYS_UTIMENSAT:
		if c.args[1] == 0 {
			pathArg = noPath
		}
		flags, change = c.int(3), c.setTimes
	default:
		return unix.ENOSYS
	}

	var path string
	if pathArg != noPath {
		var err error
		if path, err = c.path(pathArg); err != nil {
			return err
		}
		if path == "" && flags&unix.AT_EMPTY_PATH == 0 {
			return unix.ENOENT
		}
	}
	follow := 0
	if flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		follow = unix.O_NOFOLLOW
	}
	fd, err := c.open(dir, path, follow)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	if !b.mayWrite(fd) {
		return unix.EPERM
	}
	return change(fd)
}

func (c call) setTimes(fd int) error {
	var times []unix.Timespec
	if c.args[2] != 0 {
		times = make([]unix.Timespec, 2)
		data, err := c.read(c.args[2], binary.Size(times))
		if err != nil {
			return err
		}
		if _, err := binary.Decode(data, binary.NativeEndian, times); err != nil {
			return unix.EFAULT
		}
	}
	return unix.UtimesNanoAt(unix.AT_FDCWD, byFD(fd), times, 0)
}
