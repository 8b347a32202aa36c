package supervisor

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A fileID names a socket, or the file that a unix socket is bound to.
type fileID struct{ device, inode uint64 }

func identify(fd int) fileID {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat)
	return fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on some processors
}

// listen notes a server of the command's own, and keeps it on loopback.
func (b *broker) listen(c call) error {
	fd, err := c.socket()
	if err != nil {
		return err
	}
	defer closeFD(fd)
	address, err := unix.Getsockname(fd)
	if err != nil {
		return err
	}
	if local, ok := address.(*unix.SockaddrUnix); !ok {
		// Without capabilities a socket's device can be set only once.
		if device, _ := unix.GetsockoptString(fd, unix.SOL_SOCKET, unix.SO_BINDTODEVICE); device != "lo" {
			if err := unix.BindToDevice(fd, "lo"); err != nil {
				return err
			}
		}
		b.listeners.Store(identify(fd), true)
	} else if !strings.HasPrefix(local.Name, "@") {
		if file, err := c.open(unix.AT_FDCWD, local.Name, unix.O_NOFOLLOW); err == nil {
			if b.mayWrite(file) {
				b.listeners.Store(identify(file), true)
			}
			closeFD(file)
		}
	}
	return unix.Listen(fd, c.int(1))
}

// connect reaches the proxy, the command's own servers, and whatever the worker grants.
func (b *broker) connect(c call) error {
	raw, err := c.read(c.args[1], min(c.int(2), unix.SizeofSockaddrAny))
	if err != nil {
		return b.leaveToKernel(err)
	}
	if len(raw) < 3 {
		return b.leaveToKernel(unix.EINVAL)
	}
	fd, err := c.socket()
	if err != nil {
		return b.leaveToKernel(err)
	}
	defer closeFD(fd)
	var address netip.Addr
	switch family := binary.NativeEndian.Uint16(raw); {
	case family == unix.AF_UNIX:
		path, _, _ := bytes.Cut(raw[2:], []byte{0})
		return b.connectUnix(c, fd, string(path))
	case family == unix.AF_INET && len(raw) >= unix.SizeofSockaddrInet4:
		address = netip.AddrFrom4([4]byte(raw[4:8]))
	case family == unix.AF_INET6 && len(raw) >= 24:
		address = netip.AddrFrom16([16]byte(raw[8:24]))
	default:
		return b.leaveToKernel(unix.EAFNOSUPPORT)
	}
	if address.IsUnspecified() {
		address = loopbackFor(address)
	}
	to := netip.AddrPortFrom(address, binary.BigEndian.Uint16(raw[2:]))
	if protocol, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL); protocol != unix.IPPROTO_TCP {
		return b.connectDatagrams(fd, to)
	}
	return b.connectTCP(fd, to)
}

// leaveToKernel lets a call proceed in namespaces, where it can reach nothing outside. Under Landlock it fails.
func (b *broker) leaveToKernel(refusal error) error {
	if b.mode == Namespaces {
		return errProceed
	}
	return refusal
}

func (b *broker) connectUnix(c call, fd int, path string) error {
	if path == "" { // an abstract name says nothing of its owner
		return b.leaveToKernel(unix.EACCES)
	}
	if name, ok := strings.CutPrefix(path, b.kit+"/"); ok && b.kit != "" {
		return b.connectService(fd, name)
	}
	if b.mode == Landlock {
		file, err := c.open(unix.AT_FDCWD, path, 0)
		if err != nil {
			return err
		}
		defer closeFD(file)
		if _, own := b.listeners.Load(identify(file)); own && b.mayWrite(file) {
			return unix.Connect(fd, &unix.SockaddrUnix{Name: byFD(file)})
		}
	}
	if path[0] != '/' {
		dir, _ := os.Readlink(c.proc() + "/cwd") // any path is as safe to ask about
		path = dir + "/" + path
	}
	if err := b.connectHostSocket(fd, path); !errors.Is(err, Unlisted) {
		return err
	}
	return b.leaveToKernel(unix.ECONNREFUSED)
}

func (b *broker) connectTCP(fd int, to netip.AddrPort) error {
	address, port := to.Addr().Unmap(), int(to.Port())
	v4, v6 := address == netip.AddrFrom4(loopback4), address == netip.IPv6Loopback()
	// In namespaces the worker listens on each listed port. Under Landlock it would not learn of a direct connection.
	listed := (v4 || v6) && slices.Contains(b.ports.listed, port) && (b.mode == Namespaces || b.worker == noWorker)
	direct := listed || v4 && port != 0 && port == b.ports.proxy
	switch {
	case direct && b.mode == Namespaces:
		return errProceed
	case direct, b.mode == Landlock && address.IsLoopback() && b.ownsPort(identify(fd).device, port):
		return unix.Connect(fd, sockaddr(to.Addr(), to.Port()))
	}
	switch err := b.divert(fd, to); {
	case !errors.Is(err, Unlisted):
		return err
	case address.IsLoopback():
		return b.leaveToKernel(unix.ECONNREFUSED)
	}
	return b.leaveToKernel(unix.ENETUNREACH)
}

// ownsPort reports whether the command, and nothing else, listens on a port.
// All sockets share one device.
func (b *broker) ownsPort(device uint64, port int) bool {
	inodes := slices.Concat(listening("/proc/net/tcp", port), listening("/proc/net/tcp6", port))
	for _, inode := range inodes {
		if _, own := b.listeners.Load(fileID{device, inode}); !own {
			return false
		}
	}
	return len(inodes) > 0
}

// listening returns the inodes of the sockets that listen on a port.
func listening(table string, port int) (inodes []uint64) {
	file, err := os.Open(table)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	const stateListen = "0A"
	suffix := fmt.Sprintf(":%04X", port)
	lines := bufio.NewScanner(file)
	lines.Scan() // the heading
	for lines.Scan() {
		fields := strings.Fields(lines.Text())
		if len(fields) < 10 || fields[3] != stateListen {
			break // listeners come first
		}
		if strings.HasSuffix(fields[1], suffix) {
			inode, _ := strconv.ParseUint(fields[9], 10, 64)
			inodes = append(inodes, inode)
		}
	}
	return inodes
}
