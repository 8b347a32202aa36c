package supervisor

import (
	"errors"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// dnsPort is where resolvers send their queries. Without a resolv.conf, they all try it on loopback.
const dnsPort = 53

// serveNames hands the worker the name server's socket of a network namespace.
func (c *command) serveNames() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: loopback4, Port: dnsPort}); err != nil {
		return err
	}
	return send(c.controlFD, []byte{byte(NameServer)}, fd)
}

// connectDatagrams brings a query for any name server to the worker's.
func (b *broker) connectDatagrams(fd int, to netip.AddrPort) error {
	switch {
	case to.Port() != dnsPort:
		return b.leaveToKernel(unix.ENETUNREACH)
	case b.mode == Landlock:
		return nil // it is a stand-in, which leads there already
	case to.Addr().Is4():
		return unix.Connect(fd, sockaddr(netip.AddrFrom4(loopback4), dnsPort))
	}
	return unix.Connect(fd, sockaddr(netip.AddrFrom16(netip.AddrFrom4(loopback4).As16()), dnsPort))
}

// A gift is the kernel's struct seccomp_notif_addfd.
type gift struct {
	id      uint64
	flags   uint32
	source  uint32
	_       uint32
	fdFlags uint32
}

// errAnswered says that a call needs no further answer.
var errAnswered = errors.New("answered")

// standInForUDP answers a call for a UDP socket under Landlock, where a real one could send anywhere.
// The command gets a unix socket whose packets all go to the worker's name server, whatever their address.
func (b *broker) standInForUDP(c call) error {
	line, err := b.worker.ask(AskNames, "")
	if err != nil {
		return unix.EPERM
	}
	defer closeFD(line)
	if err := unix.SetNonblock(line, c.int(1)&unix.SOCK_NONBLOCK != 0); err != nil {
		return err
	}
	socket := gift{
		id: c.id, flags: unix.SECCOMP_ADDFD_FLAG_SEND, source: uint32(line),
		fdFlags: uint32(c.int(1) & unix.SOCK_CLOEXEC),
	}
	// A signal to this thread would withdraw the gift after the call has been marked as answered.
	var all, before unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before)
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) }()
	if errno := b.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&socket)); errno != 0 {
		return errno
	}
	return errAnswered
}
