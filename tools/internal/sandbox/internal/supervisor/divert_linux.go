package supervisor

import (
	"errors"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// promptDial is how long a connect waits for the worker's, even if the command's socket does not block.
	promptDial = 500 * time.Millisecond
	// longestResend is longer than the kernel waits before it sends a connection's first packet again.
	longestResend = 70 * time.Second
)

// divert connects the command's socket to the worker, once the worker has reached the address for it.
// So the command learns the true outcome, and never holds a socket that leads anywhere but to loopback.
func (b *broker) divert(fd int, to netip.AddrPort) error {
	if info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err != nil {
		return err
	} else if info.State != unix.BPF_TCP_CLOSE {
		// Some programs connect again to learn how the first try went. The address is then ignored.
		return unix.Connect(fd, sockaddr(loopbackFor(to.Addr()), 0))
	}
	line, err := b.worker.ask(AskTCP, netip.AddrPortFrom(to.Addr().Unmap(), to.Port()).String())
	if err != nil {
		return err
	}
	prompt := readable(line, promptDial)
	if prompt {
		_, err = awaitAnswer(line)
	}
	var entrance entrance
	if err == nil {
		entrance, err = openEntrance(fd, loopbackFor(to.Addr()))
	}
	if err != nil {
		closeFD(line)
		return err
	}
	unpace(fd)
	if prompt {
		return entrance.enter(fd, line)
	}
	return entrance.enterLater(fd, line)
}

// An entrance is a listener on loopback for one connection of the command's.
type entrance struct {
	listener int
	address  unix.Sockaddr
	guest    int // a copy of the command's socket
}

// loopbackFor returns the loopback address of the same kind as another.
func loopbackFor(address netip.Addr) netip.Addr {
	switch {
	case address.Is4():
		return netip.AddrFrom4(loopback4)
	case address.Is4In6():
		return netip.AddrFrom16(netip.AddrFrom4(loopback4).As16())
	}
	return netip.IPv6Loopback()
}

func sockaddr(address netip.Addr, port uint16) unix.Sockaddr {
	if address.Is4() {
		return &unix.SockaddrInet4{Addr: address.As4(), Port: int(port)}
	}
	return &unix.SockaddrInet6{Addr: address.As16(), Port: int(port)}
}

// addressOf is the reverse of sockaddr, for what getsockname and accept return.
func addressOf(address unix.Sockaddr) netip.AddrPort {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}

func openEntrance(fd int, loopback netip.Addr) (e entrance, err error) {
	family := unix.AF_INET6
	if loopback.Unmap().Is4() {
		family = unix.AF_INET
	}
	if e.listener, err = listenAt(family, sockaddr(loopback.Unmap(), 0)); err != nil {
		return e, err
	}
	bound, err := unix.Getsockname(e.listener)
	if err == nil {
		e.address = sockaddr(loopback, addressOf(bound).Port())
		e.guest, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	}
	if err != nil {
		closeFD(e.listener)
	}
	return e, err
}

func (e entrance) close(line int) {
	closeFD(e.listener)
	closeFD(e.guest)
	closeFD(line)
}

// enter connects the command's socket, and passes the other end on before the command can send and exit.
func (e entrance) enter(fd, line int) error {
	defer e.close(line)
	err := unix.Connect(fd, e.address)
	if err == nil || errors.Is(err, unix.EINPROGRESS) {
		e.admit(line, time.Second)
	}
	return err
}

// enterLater leaves the command's socket connecting for as long as the worker's is, so its own timeout holds.
// If the worker fails, the entrance closes and the connection is refused.
func (e entrance) enterLater(fd, line int) error {
	plug, err := e.plug()
	if err != nil {
		e.close(line)
		return err
	}
	go func() {
		defer e.close(line)
		defer closeFD(plug)
		if _, err := awaitAnswer(line); err == nil {
			e.admit(line, longestResend)
		}
	}()
	return unix.Connect(fd, e.address)
}

// plug fills the entrance's queue with a connection. The kernel ignores any other until that is accepted.
func (e entrance) plug() (int, error) {
	family, err := unix.GetsockoptInt(e.guest, unix.SOL_SOCKET, unix.SO_DOMAIN)
	if err != nil {
		return -1, err
	}
	plug, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return -1, err
	}
	_ = unix.Listen(e.listener, 0)
	_ = unix.Connect(plug, e.address) // its outcome is what the next line waits for
	if !readable(e.listener, time.Second) {
		closeFD(plug)
		return -1, unix.ETIMEDOUT
	}
	return plug, nil
}

// admit sends the worker the guest's connection. Under Landlock, other local processes can find the entrance too.
func (e entrance) admit(line int, wait time.Duration) {
	for end := time.Now().Add(wait); readable(e.listener, time.Until(end)); {
		accepted, from, err := unix.Accept4(e.listener, unix.SOCK_CLOEXEC)
		if err != nil {
			return
		}
		guest, _ := unix.Getsockname(e.guest)
		expected := addressOf(from) == addressOf(guest)
		if expected {
			_ = send(line, []byte{0}, accepted) // if the worker has gone, the connection ends
		}
		closeFD(accepted)
		if expected {
			return
		}
	}
}

// connectService joins the command's unix socket to one of the worker's services.
// No listener outlasts the call, so no other process can reach the service.
func (b *broker) connectService(fd int, name string) error {
	line, err := b.worker.ask(AskService, name)
	if err != nil {
		return err
	}
	defer closeFD(line)
	if _, err := awaitAnswer(line); err != nil {
		return err
	}
	listener, err := listenAt(unix.AF_UNIX, &unix.SockaddrUnix{}) // the kernel picks an abstract name
	if err != nil {
		return err
	}
	defer closeFD(listener)
	address, err := unix.Getsockname(listener)
	if err == nil {
		err = unix.Connect(fd, address)
	}
	if err != nil {
		return err
	}
	accepted, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
	if err != nil {
		return err
	}
	defer closeFD(accepted)
	if peer, err := unix.GetsockoptUcred(accepted, unix.SOL_SOCKET, unix.SO_PEERCRED); err != nil ||
		int(peer.Pid) != os.Getpid() {
		return unix.ECONNREFUSED
	}
	return send(line, []byte{0}, accepted)
}

// connectHostSocket connects the command's socket to one of the host's, if the worker grants that.
// The worker opens the file that it judged, so no link can be swapped in afterwards.
func (b *broker) connectHostSocket(fd int, path string) error {
	line, err := b.worker.ask(AskUnix, path)
	if err != nil {
		return err
	}
	defer closeFD(line)
	file, err := awaitAnswer(line)
	if err != nil {
		return err
	}
	defer closeFD(file)
	return unix.Connect(fd, &unix.SockaddrUnix{Name: byFD(file)})
}
