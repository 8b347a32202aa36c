package sandbox

import (
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/remit-run/remit/tools/internal/realpath"
)

// systemPatterns are what programs need in order to start. /etc is given
// piece by piece, because a worker that runs as root owns its secrets, and
// /usr without src, etc and var, where people keep applications and their data.
const systemPatterns = `
/bin /sbin /lib /lib32 /lib64 /libx32
/usr/bin /usr/sbin /usr/lib /usr/lib32 /usr/lib64 /usr/libexec /usr/include /usr/share /usr/*-linux-*
/usr/local/bin /usr/local/sbin /usr/local/lib /usr/local/lib64 /usr/local/libexec /usr/local/include /usr/local/share
/nix/store /gnu/store
/etc/alternatives /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/ld-musl-*.path
/etc/passwd /etc/group /etc/nsswitch.conf /etc/hosts /etc/services /etc/protocols
/etc/localtime /etc/timezone /etc/locale.alias /etc/os-release /etc/debian_version
/etc/mime.types /etc/terminfo /etc/fonts
/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf
/etc/python3* /etc/perl /etc/java* /etc/maven/m2.conf /etc/maven/logging /etc/php /etc/R /etc/ImageMagick-*
/sys/devices/system/cpu /sys/kernel/mm/transparent_hugepage
`

var systemPaths = sync.OnceValue(func() (paths []string) {
	for pattern := range strings.FieldsSeq(systemPatterns) {
		matches, _ := filepath.Glob(pattern)
		paths = append(paths, matches...)
	}
	return paths
})

// systemLook is a recent look at the system paths, which takes longer than the rest of a command's layout.
var systemLook struct {
	sync.Mutex
	disk  realpath.Resolver
	taken time.Time
}

// systemDisk returns a resolver that knows where the system paths led at most a second ago.
// That cannot widen a sandbox: the supervisor opens each place afresh, and follows no link.
func systemDisk() realpath.Resolver {
	systemLook.Lock()
	defer systemLook.Unlock()
	if time.Since(systemLook.taken) > time.Second {
		systemLook.disk, systemLook.taken = realpath.Resolver{}, time.Now()
		for _, path := range systemPaths() {
			systemLook.disk.Trace(path)
		}
	}
	return maps.Clone(systemLook.disk)
}

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

var deviceLinks = map[string]string{
	"/dev/fd": "/proc/self/fd", "/dev/stdin": "/proc/self/fd/0", "/dev/stdout": "/proc/self/fd/1",
	"/dev/stderr": "/proc/self/fd/2", "/dev/ptmx": "pts/ptmx",
}
