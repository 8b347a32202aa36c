package supervisor

import (
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"
)

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

var (
	loopback4 = [4]byte{127, 0, 0, 1}
	loopback6 = [16]byte{15: 1}
)

// hostPorts are the ports on loopback that lead out of the sandbox.
type hostPorts struct {
	proxy  int // on 127.0.0.1 alone; 0 is none
	listed []int
}

// openNetwork listens where the command can connect and hands the sockets to
// the worker, which serves them from outside. It adds the proxy to spec.Env.
func (c *command) openNetwork() (hostPorts, error) {
	spec := &c.spec
	if !spec.Proxy {
		return hostPorts{}, nil
	}
	if spec.Mode == Namespaces {
		if err := c.serveNames(); err != nil {
			return hostPorts{}, fmt.Errorf("listen for lookups of names: %w", err)
		}
		for _, port := range spec.Loopback {
			_, err := c.handOver(LoopbackListener, unix.AF_INET, &unix.SockaddrInet4{Addr: loopback4, Port: port})
			if err != nil {
				return hostPorts{}, fmt.Errorf("forward loopback port %d: %w", port, err)
			}
			// The kernel may lack IPv6.
			_, _ = c.handOver(LoopbackListener, unix.AF_INET6, &unix.SockaddrInet6{Addr: loopback6, Port: port})
		}
	}
	port, err := c.handOver(ProxyListener, unix.AF_INET, &unix.SockaddrInet4{Addr: loopback4})
	if err != nil {
		return hostPorts{}, fmt.Errorf("listen for the proxy: %w", err)
	}
	spec.Env = append(spec.Env, proxyEnv(port)...)
	return hostPorts{proxy: port, listed: spec.Loopback}, nil
}

// proxyEnv points programs at the proxy. Loopback is exempt so that a command
// can reach its own servers; listed loopback ports are reached directly.
func proxyEnv(port int) []string {
	url := "http://127.0.0.1:" + strconv.Itoa(port)
	const direct = "localhost,127.0.0.1,::1"
	return []string{
		"HTTP_PROXY=" + url, "http_proxy=" + url, "HTTPS_PROXY=" + url, "https_proxy=" + url,
		"NO_PROXY=" + direct, "no_proxy=" + direct, "NODE_USE_ENV_PROXY=1",
	}
}

// handOver listens at an address and sends the socket to the worker. It returns the port.
func (c *command) handOver(message Message, family int, address unix.Sockaddr) (port int, err error) {
	fd, err := listenAt(family, address)
	if err != nil {
		return 0, err
	}
	defer closeFD(fd)
	if address, err = unix.Getsockname(fd); err != nil {
		return 0, err
	}
	return int(addressOf(address).Port()), send(c.controlFD, []byte{byte(message)}, fd)
}

func listenAt(family int, address unix.Sockaddr) (int, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	unpace(fd)
	if err = unix.Bind(fd, address); err == nil {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		closeFD(fd)
		return -1, err
	}
	return fd, nil
}

// unpace gives a TCP socket the simplest congestion control. Loopback has no congestion, and the pacing of BBR,
// which many machines use, costs more there than moving the data does.
func unpace(fd int) { _ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") }
