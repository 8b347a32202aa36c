package tests

import (
	"archive/zip"
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/remit-run/remit/internal/testkit"
)

const (
	islandVariable = "TEST_ON_ISLAND"
	// islandAddress is that of every name under remit.test, but for those in the island's hosts file.
	islandAddress = "10.9.0.1"
	islandHosts   = "127.0.0.1 localhost\n" + islandAddress + " listed.hosts.test unlisted.hosts.test\n" +
		"127.0.0.1 api.hosts.test other.hosts.test\n"
	ordinaryUser = 65534
)

// An island is a network with nothing on it but one test's servers, and a /run of its own.
type island struct {
	t *testing.T
	// lookups has every name that the island's name server was asked for, one to a line.
	lookups transcript
	// certificate is good for every host, and /run/ca.pem holds its authority.
	certificate tls.Certificate
}

// onIsland runs the calling test again in namespaces of its own. It returns an island there, and nil outside.
func onIsland(t *testing.T, programs ...string) *island {
	if os.Getenv(islandVariable) != "" {
		return settleIsland(t)
	}
	t.Parallel()
	for _, program := range append(programs, "/usr/sbin/ip") {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is not installed", program)
		}
	}
	cmd := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=8m")
	goProgram, err := exec.LookPath("go")
	must(t, err)
	// With no other variable, no program has a proxy or a registry but the test's.
	cmd.Env = []string{
		islandVariable + "=1", "REMIT_TEST_BINARY=" + binary, "HOME=/run/home", "SSL_CERT_FILE=/run/ca.pem",
		"PATH=/usr/bin:/bin:" + strings.TrimSuffix(goProgram, "/go"),
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS}
	if attr := cmd.SysProcAttr; os.Geteuid() != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE}
	}
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Skipf("this user cannot make a network namespace: %v", err)
	}
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &output)
	}
	if strings.Contains(output.String(), "--- SKIP") {
		t.Skip(output.String())
	}
	return nil
}

func settleIsland(t *testing.T) *island {
	i := &island{t: t}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		t.Skipf("this user cannot mount in a namespace: %v", err)
	}
	scratch := t.TempDir()
	for file, text := range map[string]string{"/etc/hosts": islandHosts, "/etc/resolv.conf": "nameserver 127.0.0.53\n"} {
		must(t, os.WriteFile(scratch+"/"+file[5:], []byte(text), 0o644))
	}
	resolvConf, _ := os.Readlink("/etc/resolv.conf") // it often leads into /run
	program, err := os.ReadFile(binary)
	must(t, err)
	must(t, unix.Mount("tmpfs", "/run", "tmpfs", 0, "mode=755"))
	binary = "/run/remit" // where an ordinary user can run it
	must(t, os.WriteFile(binary, program, 0o755))
	i.sh("mkdir -m 755 /run/sshd /run/home; mkdir -m 777 /run/db; /usr/sbin/ip link set lo up; /usr/sbin/ip address add " + islandAddress + " dev lo")
	if strings.Contains(resolvConf, "/run/") {
		i.sh(`file=$(readlink -m /etc/resolv.conf); mkdir -p "${file%/*}"; touch "$file"`)
	}
	for _, name := range []string{"hosts", "resolv.conf"} {
		must(t, unix.Mount(scratch+"/"+name, "/etc/"+name, "", unix.MS_BIND, ""))
	}
	i.serveNames()
	var authority []byte
	i.certificate, authority = newCertificate(t)
	must(t, os.WriteFile("/run/ca.pem", authority, 0o644))
	return i
}

func (i *island) sh(text string) string {
	i.t.Helper()
	return (&site{t: i.t, dir: "/run"}).sh(text)
}

func (i *island) serveNames() {
	server, err := net.ListenPacket("udp", "127.0.0.53:53")
	must(i.t, err)
	go func() {
		for packet := make([]byte, 2048); ; {
			n, from, _ := server.ReadFrom(packet)
			var m dnsmessage.Message
			if m.Unpack(packet[:n]) != nil {
				continue
			}
			question := m.Questions[0]
			_, _ = fmt.Fprintln(&i.lookups, question.Name)
			m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
			if !strings.HasSuffix(question.Name.String(), ".remit.test.") {
				m.RCode = dnsmessage.RCodeNameError
			} else if question.Type == dnsmessage.TypeA {
				m.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
					Body:   &dnsmessage.AResource{A: [4]byte(net.ParseIP(islandAddress).To4())},
				}}
			}
			reply, _ := m.Pack()
			_, _ = server.WriteTo(reply, from)
		}
	}()
}

// newCertificate returns a certificate for the island's hosts, and the new authority that signed it.
func newCertificate(t *testing.T) (tls.Certificate, []byte) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: time.Now().Add(time.Hour), NotBefore: time.Now().Add(-time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	rootDER, err := x509.CreateCertificate(rand.Reader, root, root, key.Public(), key)
	must(t, err)
	root, err = x509.ParseCertificate(rootDER)
	must(t, err)
	leaf, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "the island's own"}, NotAfter: root.NotAfter, NotBefore: root.NotBefore,
		DNSNames: []string{"*.remit.test", "*.hosts.test"},
	}, root, key.Public(), key)
	must(t, err)
	return tls.Certificate{Certificate: [][]byte{leaf}, PrivateKey: key}, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: rootDER})
}

// serveWeb serves on a port of every address, with TLS if there is a certificate.
func (i *island) serveWeb(port string, handler http.Handler, certificates ...tls.Certificate) {
	listener, err := net.Listen("tcp", port)
	must(i.t, err)
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{Certificates: certificates}}
	if certificates == nil {
		go func() { _ = server.Serve(listener) }()
	} else {
		go func() { _ = server.ServeTLS(listener, "", "") }()
	}
}

// daemon starts a server, and waits until its port answers.
func (i *island) daemon(port, program string, args ...string) {
	p := (&site{t: i.t}).launch(exec.Command(program, args...))
	testkit.Await(i.t, program, func() bool {
		conn, err := net.Dial("tcp", islandAddress+port)
		if !p.running() {
			i.t.Fatal(p.text())
		}
		return err == nil && conn.Close() == nil
	})
}

// A resident is an installation on an island, which runs as one user and under one mechanism.
type resident struct {
	*site
	user *syscall.Credential
}

// eachSandbox runs a test under both mechanisms as an ordinary user, and as root too if the test is.
func (i *island) eachSandbox(test func(r resident)) {
	users := map[string]*syscall.Credential{"self": nil}
	if os.Geteuid() == 0 {
		users["ordinary"] = &syscall.Credential{Uid: ordinaryUser, Gid: ordinaryUser}
	}
	for name, user := range users {
		for _, mechanism := range []string{"namespaces", "landlock"} {
			i.t.Run(mechanism+"-"+name, func(t *testing.T) {
				root := "/run/" + mechanism + "-" + name
				i.sh("mkdir -p " + root + "/home/ws")
				test(resident{&site{t, root + "/home", []string{"REMIT_DATA=" + root + "/data", "REMIT_SANDBOX=" + mechanism}}, user})
			})
		}
	}
}

// remit runs a command as the resident's user, with standard input, and checks its exit status.
func (r resident) remit(stdin string, status int, args ...string) *process {
	r.t.Helper()
	if r.user != nil {
		r.sh(fmt.Sprintf("chown -R %d:%[1]d ..", r.user.Uid))
	}
	cmd := r.command(binary, args...)
	cmd.Stdin, cmd.SysProcAttr = strings.NewReader(stdin), &syscall.SysProcAttr{Credential: r.user}
	return r.launch(cmd).exits(status)
}

// routine runs a routine in the workspace.
func (r resident) routine(status int, text string) *process {
	r.t.Helper()
	r.write("r.yaml", "workspace: ws\n"+text)
	return r.remit("", status, "run", "r.yaml")
}

func zipOf(t *testing.T, files map[string]string) []byte {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, text := range files {
		file, err := w.Create(name)
		must(t, err)
		_, err = io.WriteString(file, text)
		must(t, err)
	}
	must(t, w.Close())
	return archive.Bytes()
}
