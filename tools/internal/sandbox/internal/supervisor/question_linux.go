package supervisor

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// A worker is the socket on which Questions are asked. It is noWorker where none are answered.
type worker int

const noWorker worker = -1

// dialWorker hands the worker the socket at which it gets Questions.
func (c *command) dialWorker() (worker, error) {
	ours, theirs, err := packetPair()
	if err != nil {
		return noWorker, err
	}
	defer closeFD(theirs)
	c.held = append(c.held, ours)
	return worker(ours), send(c.controlFD, []byte{byte(Questions)}, theirs)
}

func packetPair() (a, b int, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	return pair[0], pair[1], err
}

// send writes a message that carries a copy of a descriptor.
func send(socket int, message []byte, fd int) error {
	for {
		err := unix.Sendmsg(socket, message, unix.UnixRights(fd), nil, unix.MSG_NOSIGNAL)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// ask returns the socket on which the answer will arrive.
func (w worker) ask(question Question, subject string) (int, error) {
	if w == noWorker {
		return -1, Unlisted
	}
	ours, theirs, err := packetPair()
	if err != nil {
		return -1, err
	}
	defer closeFD(theirs)
	if err := send(int(w), append([]byte{byte(question)}, subject...), theirs); err != nil {
		closeFD(ours)
		return -1, err
	}
	return ours, nil
}

// awaitAnswer returns the worker's refusal, or the descriptor that came with its yes, or -1 if none did.
func awaitAnswer(socket int) (int, error) {
	answer, rights := make([]byte, 1), make([]byte, unix.CmsgSpace(4))
	n, size, _, _, err := unix.Recvmsg(socket, answer, rights, unix.MSG_CMSG_CLOEXEC)
	switch {
	case errors.Is(err, unix.EINTR):
		return awaitAnswer(socket)
	case err != nil || n == 0:
		return -1, unix.ENETDOWN
	case answer[0] != 0:
		return -1, unix.Errno(answer[0])
	}
	if fds := Descriptors(rights[:size]); len(fds) == 1 {
		return fds[0], nil
	}
	return -1, nil
}

// readable waits until a socket has something to read or accept.
func readable(socket int, wait time.Duration) bool {
	for end := time.Now().Add(wait); time.Now().Before(end); {
		ready := []unix.PollFd{{Fd: int32(socket), Events: unix.POLLIN}}
		if n, _ := unix.Poll(ready, int(time.Until(end).Milliseconds())+1); n > 0 {
			return true
		}
	}
	return false
}
