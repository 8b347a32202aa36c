package sandbox

import (
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// openSocket returns a reference to the unix socket that a path leads to, and the real path of that very file.
func openSocket(path string) (file *os.File, real string, err error) {
	// A link in /proc would lead into the worker's own folders, or into another job's sandbox.
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS,
	})
	if err != nil {
		return nil, "", err
	}
	file = os.NewFile(uintptr(fd), path)
	info, err := file.Stat()
	if err == nil && info.Mode()&fs.ModeSocket == 0 {
		err = unix.ENOTSOCK
	}
	if err == nil {
		real, err = os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	}
	if err != nil {
		_ = file.Close()
		return nil, "", err
	}
	return file, real, nil
}
