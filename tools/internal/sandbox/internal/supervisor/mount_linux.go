package supervisor

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// openExact opens a path for reference only, and fails if any part is a link.
func openExact(dir int, path string) (int, error) {
	return unix.Openat2(dir, path, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
}

func isDir(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

// vanished reports whether an error means that a path is not there to be granted.
func vanished(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) ||
		errors.Is(err, unix.EACCES) ||
		errors.Is(err, unix.ESTALE)
}

// failure returns the error that stops the command if an action on the place
// gave err. A place that has vanished is left out, unless it is a Guard.
func (p Place) failure(action string, err error) error {
	if err == nil || vanished(err) && !p.Guard {
		return nil
	}
	err = fmt.Errorf("%s %s: %w", action, p.Path, err)
	if vanished(err) {
		return staleError{err}
	}
	return err
}

// enterRoot replaces the root with one made of places, the first being "/".
func (c *command) enterRoot() error {
	places := c.spec.Places
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	// Every mount is made before any is attached, while the host's tree is
	// still as the worker saw it.
	mounts := make([]int, len(places))
	for i, place := range places {
		fd, err := detached(place)
		if err != nil {
			fd = -1
		}
		if err := place.failure("prepare", err); err != nil {
			return err
		}
		mounts[i] = fd
		if place.Kind == Private && place.Target == "" && fd >= 0 {
			c.inMemory = append(c.inMemory, fd)
		} else if fd >= 0 {
			c.held = append(c.held, fd)
		}
	}
	root := mounts[0]
	if err := unix.MoveMount(root, "", unix.AT_FDCWD, "/dev", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("attach the new root: %w", err)
	}
	for i := 1; i < len(places); i++ { // the kernel also refuses to attach what was deleted since it was cloned
		if err := places[i].failure("mount", attach(root, places[i], mounts[i])); err != nil {
			return err
		}
	}
	for i, place := range places {
		if place.Kind == Empty && mounts[i] >= 0 {
			err := unix.MountSetattr(mounts[i], "", unix.AT_EMPTY_PATH, &unix.MountAttr{
				Attr_set: unix.MOUNT_ATTR_RDONLY,
			})
			if err != nil {
				return fmt.Errorf("make %s read-only: %w", place.Path, err)
			}
		}
	}
	if err := unix.Fchdir(root); err != nil {
		return fmt.Errorf("enter the new root: %w", err)
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot to the new root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("detach the host's root: %w", err)
	}
	return nil
}

// detached returns a mount for the place that is not yet attached anywhere.
func detached(place Place) (int, error) {
	const inert = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	switch place.Kind {
	case ReadOnly:
		return clone(place.Path, inert|unix.MOUNT_ATTR_RDONLY)
	case Writable:
		return clone(place.Path, inert)
	case Device: // a read-only mount lets data through, but not chmod
		return clone(place.Path, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_RDONLY)
	case Empty:
		var stat unix.Stat_t
		if unix.Lstat(place.Path, &stat) == nil && stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			return clone("/dev/null", inert|unix.MOUNT_ATTR_RDONLY) // cannot be opened at all
		}
		return fresh("tmpfs", inert, "mode", "755")
	case Private:
		if place.Target != "" {
			return clone(place.Target, inert)
		}
		return fresh("tmpfs", inert, "mode", "1777")
	case Processes:
		// "invisible" would spare the members of group 0, and so show the supervisor to a command of root's worker.
		return fresh("proc", inert|unix.MOUNT_ATTR_NOEXEC|unix.MOUNT_ATTR_RDONLY, "hidepid", "ptraceable")
	case Terminals:
		return fresh("devpts", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, "ptmxmode", "666")
	case Link:
	}
	return -1, nil
}

// clone returns a copy of the host's tree at a path, with attributes added throughout.
func clone(path string, attributes uint64) (int, error) {
	source, err := openExact(unix.AT_FDCWD, path)
	if err != nil {
		return -1, err
	}
	defer closeFD(source)
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	fd, err := unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|whole)
	if err != nil {
		return -1, err
	}
	if err := unix.MountSetattr(fd, "", whole, &unix.MountAttr{Attr_set: attributes}); err != nil {
		closeFD(fd)
		return -1, err
	}
	return fd, nil
}

// fresh returns a new file system that has one option set.
func fresh(fsType string, attributes int, option, value string) (int, error) {
	config, err := unix.Fsopen(fsType, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer closeFD(config)
	if err := unix.FsconfigSetString(config, option, value); err != nil {
		return -1, err
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return -1, err
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, attributes)
}

// attach puts a place below root. A mount of -1 is one whose source has vanished.
func attach(root int, place Place, mount int) error {
	if place.Kind == Link {
		return create(root, place.Path, func(dir int, name string) error {
			return unix.Symlinkat(place.Target, dir, name)
		})
	}
	if mount < 0 {
		return nil
	}
	if !place.OnHost {
		makeEntry := mkfile
		if isDir(mount) {
			makeEntry = mkdir
		}
		if err := create(root, place.Path, makeEntry); err != nil {
			return err
		}
	}
	target, err := openExact(root, "."+place.Path)
	if err != nil {
		return err
	}
	defer closeFD(target)
	if isDir(target) != isDir(mount) {
		return unix.ENOTDIR // one has replaced the other; the kernel would say only EINVAL
	}
	return unix.MoveMount(mount, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// create makes path below root, with its parents, unless it exists.
func create(root int, path string, makeEntry func(dir int, name string) error) error {
	cut := strings.LastIndexByte(path, '/')
	parent := path[:cut]
	dir, err := openExact(root, "."+parent)
	if errors.Is(err, unix.ENOENT) && parent != "" {
		if err = create(root, parent, mkdir); err == nil {
			dir, err = openExact(root, "."+parent)
		}
	}
	if err != nil {
		return err
	}
	defer closeFD(dir)
	if err := makeEntry(dir, path[cut+1:]); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil
}

func mkdir(dir int, name string) error { return unix.Mkdirat(dir, name, 0o755) }

func mkfile(dir int, name string) error { return unix.Mknodat(dir, name, unix.S_IFREG|0o644, 0) }
