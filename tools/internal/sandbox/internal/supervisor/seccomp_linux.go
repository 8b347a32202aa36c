package supervisor

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	allow       = unix.SECCOMP_RET_ALLOW
	ask         = unix.SECCOMP_RET_USER_NOTIF
	pretend     = unix.SECCOMP_RET_ERRNO // with none, so the call seems to succeed
	deny        = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	absent      = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	unsupported = unix.SECCOMP_RET_ERRNO | uint32(unix.EOPNOTSUPP)
	noFamily    = unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)

	// lastKnownCall is mseal. Newer calls, and the x32 ones, appear not to
	// exist, so that a new way to change a file is closed until it is judged.
	lastKnownCall = 462
)

// Calls that amd64 has and arm64 lacks.
const (
	amd64Chmod     = 90
	amd64Chown     = 92
	amd64Lchown    = 94
	amd64Utime     = 132
	amd64Utimes    = 235
	amd64Futimesat = 261
)

// Requests to ioctl that act through a descriptor opened only for reading, or
// that choose who gets a signal.
const (
	ioctlSetXattr   = 0x401c5820
	ioctlSetVersion = 0x40087602
	ioctlExt4SetVer = 0x40086604
	ioctlSetOwner   = 0x8901
)

// A program is a piece of classic BPF. Conditions fall through when unmet.
type program []unix.SockFilter

func load(offset uint32) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

// argument loads the low half of an argument, which is all of an int.
func argument(i uint32) program { return load(16 + 8*i) }

func verdict(v uint32) program { return program{{Code: unix.BPF_RET | unix.BPF_K, K: v}} }

func when(test uint16, k uint32, then ...program) program {
	body := slices.Concat(then...)
	return append(program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jf: uint8(len(body))}}, body...)
}

// on runs then, which must end in a verdict, if the loaded value is one of values.
func on(then program, values ...uint32) (p program) {
	for i, value := range values {
		jump := unix.SockFilter{
			Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: uint8(len(values) - 1 - i),
		}
		if i == len(values)-1 {
			jump.Jf = uint8(len(then))
		}
		p = append(p, jump)
	}
	return append(p, then...)
}

// byArgument gives one verdict if argument i is among values, and another if not.
func byArgument(i, match, otherwise uint32, values ...uint32) program {
	return slices.Concat(argument(i), on(verdict(match), values...), verdict(otherwise))
}

func denyFlag(i, flag uint32) program {
	return slices.Concat(argument(i), when(unix.BPF_JSET, flag, verdict(deny)), verdict(allow))
}

// commonRules close the parts of the kernel that no namespace divides, and
// the user namespaces in which a command could rearrange its mounts.
func commonRules() program {
	return slices.Concat(
		when(unix.BPF_JGT, lastKnownCall, verdict(absent)),
		on(verdict(absent), unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER,
			unix.SYS_IO_URING_REGISTER, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY),
		on(verdict(deny), unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SETNS,
			unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_SYSLOG, unix.SYS_FANOTIFY_INIT),
		on(denyFlag(0, unix.CLONE_NEWUSER), unix.SYS_CLONE, unix.SYS_UNSHARE),
	)
}

func namespaceRules() program {
	return on(byArgument(0, allow, noFamily, unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK),
		unix.SYS_SOCKET)
}

// landlockRules close, or refer to the broker, what Landlock leaves open.
func landlockRules(abi int) program {
	socketType := append(argument(1), unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: 0xf})
	// A datagram socket can send anywhere without connecting.
	local := slices.Concat(socketType, on(verdict(allow), unix.SOCK_STREAM, unix.SOCK_SEQPACKET), verdict(deny))
	internet := slices.Concat(socketType, on(byArgument(2, allow, deny, 0, unix.IPPROTO_TCP), unix.SOCK_STREAM),
		on(byArgument(2, ask, deny, 0, unix.IPPROTO_UDP), unix.SOCK_DGRAM), verdict(deny))
	// A routing header could send a connection to loopback by way of another host.
	// The C library's resolver gives up on a socket that lacks RECVERR, as the stand-in for UDP does.
	options := slices.Concat(argument(1),
		on(byArgument(2, pretend, allow, unix.IP_RECVERR), unix.IPPROTO_IP),
		on(slices.Concat(argument(2), on(verdict(pretend), unix.IPV6_RECVERR),
			byArgument(2, deny, allow, unix.IPV6_RTHDR, unix.IPV6_2292RTHDR, unix.IPV6_2292PKTOPTIONS)),
			unix.IPPROTO_IPV6),
		verdict(allow))
	ioctls := []uint32{unix.TIOCSTI, unix.FS_IOC_SETFLAGS, unix.FS_IOC_ENABLE_VERITY, unix.FS_IOC_SET_ENCRYPTION_POLICY,
		ioctlSetXattr, ioctlSetVersion, ioctlExt4SetVer, ioctlSetOwner, unix.SIOCSPGRP}
	threadSignals := uint32(allow)
	if abi < SignalABI {
		threadSignals = ask
	}
	p := slices.Concat(
		on(slices.Concat(argument(0), on(local, unix.AF_UNIX), on(internet, unix.AF_INET, unix.AF_INET6),
			on(byArgument(2, allow, deny, unix.NETLINK_ROUTE), unix.AF_NETLINK), verdict(noFamily)), unix.SYS_SOCKET,
			unix.SYS_SOCKETPAIR),
		on(denyFlag(3, unix.MSG_FASTOPEN), unix.SYS_SENDTO, unix.SYS_SENDMMSG),
		on(denyFlag(2, unix.MSG_FASTOPEN), unix.SYS_SENDMSG),
		on(options, unix.SYS_SETSOCKOPT),
		on(verdict(ask), unix.SYS_CONNECT, unix.SYS_LISTEN, unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2,
			unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT),
		on(verdict(unsupported), unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR,
			unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR),
		on(byArgument(1, deny, allow, ioctls...), unix.SYS_IOCTL),
		on(verdict(deny), unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SEMGET, unix.SYS_SEMOP,
			unix.SYS_SEMTIMEDOP,
			unix.SYS_SEMCTL, unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_MQ_OPEN,
			unix.SYS_MQ_UNLINK),
		on(byArgument(0, allow, ask, 0), unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_PIDFD_OPEN,
			unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM,
			unix.SYS_SCHED_SETATTR),
		on(verdict(ask), unix.SYS_SETPRIORITY, unix.SYS_IOPRIO_SET),
		// The supervisor's confined thread briefly shares the command's domain.
		on(byArgument(0, deny, threadSignals, uint32(os.Getpid())), unix.SYS_TGKILL, unix.SYS_RT_TGSIGQUEUEINFO),
	)
	if abi < SignalABI {
		p = slices.Concat(p, on(verdict(absent), unix.SYS_PIDFD_SEND_SIGNAL),
			on(byArgument(1, deny, allow, unix.F_SETOWN, unix.F_SETOWN_EX), unix.SYS_FCNTL))
	}
	if runtime.GOARCH == "amd64" {
		p = slices.Concat(p, on(verdict(ask), amd64Chmod, amd64Chown, amd64Lchown),
			on(verdict(absent), amd64Utime, amd64Utimes, amd64Futimesat))
	}
	return p
}

// installFilter filters the calling thread's system calls. It returns the broker's descriptor, or -1 if there is none.
func installFilter(spec *Spec) (int, error) {
	const listen, killable = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	if spec.Mode == Landlock {
		return install(landlockRules(spec.ABI), listen|killable)
	}
	if spec.Questions {
		// Linux before 5.19 lacks the second flag. Where a container's manager has the one listener that a
		// process may have, the command still gets the proxy and the listed loopback ports.
		for _, flags := range []uintptr{listen | killable, listen} {
			if fd, err := install(append(on(verdict(ask), unix.SYS_CONNECT), namespaceRules()...), flags); err == nil {
				return fd, nil
			}
		}
	}
	_, err := install(namespaceRules(), 0)
	return -1, err
}

func install(rules program, flags uintptr) (int, error) {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !ok {
		return -1, fmt.Errorf("there is no filter for %s", runtime.GOARCH)
	}
	p := slices.Concat(
		load(4), program{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: arch, Jt: 1}},
		verdict(unix.SECCOMP_RET_KILL_PROCESS), load(0), commonRules(), rules, verdict(allow),
	)
	filter := unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags,
		uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}
