package supervisor

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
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

// connect reaches the proxy, listed loopback ports and the command's own servers.
func (b *broker) connect(c call) error {
	raw, err := c.read(c.args[1], min(c.int(2), unix.SizeofSockaddrAny))
	if err != nil {
		return err
	}
	if len(raw) < 3 {
		return unix.EINVAL
	}
	fd, err := c.socket()
	if err != nil {
		return err
	}
	defer closeFD(fd)
	switch family := binary.NativeEndian.Uint16(raw); {
	case family == unix.AF_UNIX:
		path, _, _ := bytes.Cut(raw[2:], []byte{0})
		return b.connectUnix(c, fd, string(path))
	case family == unix.AF_INET && len(raw) >= unix.SizeofSockaddrInet4:
		to := &unix.SockaddrInet4{Port: int(binary.BigEndian.Uint16(raw[2:])), Addr: [4]byte(raw[4:8])}
		if to.Addr == [4]byte{} {
			to.Addr = loopback4
		}
		return b.connectTCP(fd, to, to.Addr[:], to.Port)
	case family == unix.AF_INET6 && len(raw) >= 24:
		to := &unix.SockaddrInet6{Port: int(binary.BigEndian.Uint16(raw[2:])), Addr: [16]byte(raw[8:24])}
		if to.Addr == [16]byte{} {
			to.Addr = loopback6
		}
		return b.connectTCP(fd, to, bytes.TrimPrefix(to.Addr[:], mappedPrefix), to.Port)
	}
	return unix.EAFNOSUPPORT
}

var mappedPrefix = []byte{10: 0xff, 11: 0xff}

func (b *broker) connectUnix(c call, fd int, path string) error {
	if path == "" { // an abstract name says nothing of its owner
		return unix.EACCES
	}
	file, err := c.open(unix.AT_FDCWD, path, 0)
	if err != nil {
		return err
	}
	defer closeFD(file)
	if _, own := b.listeners.Load(identify(file)); !own || !b.mayWrite(file) {
		return unix.ECONNREFUSED
	}
	return unix.Connect(fd, &unix.SockaddrUnix{Name: byFD(file)})
}

func (b *broker) connectTCP(fd int, to unix.Sockaddr, ip []byte, port int) error {
	v4, v6 := bytes.Equal(ip, loopback4[:]), bytes.Equal(ip, loopback6[:])
	switch {
	case !v6 && (len(ip) != 4 || ip[0] != 127):
		return unix.ENETUNREACH
	case v4 && port != 0 && port == b.ports.proxy,
		(v4 || v6) && slices.Contains(b.ports.listed, port),
		b.ownsPort(identify(fd).device, port):
		return unix.Connect(fd, to)
	}
	return unix.ECONNREFUSED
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
