package tests

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/user"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

// countCalls returns how many connections a listener of the test's has had.
func countCalls(t *testing.T, network, address string) *atomic.Int32 {
	listener, err := net.Listen(network, address)
	must(t, err)
	if network == "unix" {
		must(t, os.Chmod(address, 0o777))
	}
	var calls atomic.Int32
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			calls.Add(1)
			_ = conn.Close()
		}
	}()
	return &calls
}

func TestDatabasesAreReachedByNameAndBySocket(t *testing.T) {
	i := onIsland(t, "pg_dump", "redis-server", "redis-cli")
	if i == nil {
		return
	}
	must(t, os.WriteFile("/run/hba", []byte("local all all trust\nhost all all all trust\n"), 0o644))
	db := testkit.OwnPostgres(t, "fsync=off", "listen_addresses=*", "unix_socket_directories=/run/db", "hba_file=/run/hba")
	_, port, _ := net.SplitHostPort(db.Addr)
	i.sh("psql -q '" + db.URL + "' -c 'create table fruit as select 1 as apples'")
	i.daemon(":6379", "redis-server", "--save", "", "--protected-mode", "no")
	nextPort, otherSocket := countCalls(t, "tcp", ":6380"), countCalls(t, "unix", "/run/db/other.sock")
	approval := strings.ReplaceAll(`
name: backup
approval:
  rules: [allow: shell(pg_dump *), allow: shell(redis-cli *)]
  network: ["db.remit.test:PORT", "cache.remit.test:6379", "listed.hosts.test:6379", "api.hosts.test:6379", "*.remit.test:6381",
    "127.0.0.2:6380", "localhost:PORT"]
  sockets: [/run/db/.s.PGSQL.PORT]
steps:
`, "PORT", port)
	i.eachSandbox(func(r resident) {
		r.routine(0, approval+strings.ReplaceAll(`
  - shell: pg_dump -h db.remit.test -p PORT -U remit postgres > by-name.sql
  - shell: pg_dump -h /run/db -p PORT -U remit postgres > by-socket.sql
  - shell: pg_dump -h localhost -p PORT -U remit postgres > by-loopback.sql
  - shell: for host in cache.remit.test listed.hosts.test api.hosts.test; do redis-cli -h "$host" ping; done > pongs`, "PORT", port))
		for _, dump := range []string{"ws/by-name.sql", "ws/by-socket.sql", "ws/by-loopback.sql"} {
			if !strings.Contains(r.read(dump), "CREATE TABLE public.fruit") {
				r.t.Errorf("%s holds %q", dump, r.read(dump))
			}
		}
		r.wantFile("ws/pongs", "PONG\nPONG\nPONG\n")
		r.write("r.yaml", strings.Replace(r.read("r.yaml"), "sockets:", "#", 1))
		r.remit("", 3, "replay", "r.yaml").says("sockets scope")
		// With this scope a command reads the machine's resolv.conf, and still gets its answers from Remit.
		r.routine(0, strings.Replace(approval, "steps:", "  read: [/etc]\nsteps:", 1)+"  - shell: redis-cli -h cache.remit.test ping")
		r.routine(1, strings.Replace(approval, "steps:", "  read: [/etc]\nsteps:", 1)+"  - shell: redis-cli -h elsewhere.example ping")

		for _, refusal := range [][2]string{
			{"-h cache.remit.test -p 6380", `network: ["cache.remit.test:6380"]`},
			{"-h elsewhere.example", `network: ["elsewhere.example:6379"]`},
			{"-h " + islandAddress, `network: ["` + islandAddress + `:6379"]`},
			{"-h unlisted.hosts.test -p 6380", `network: ["unlisted.hosts.test:6380"]`},
			{"-h 127.0.0.1 -p 6380", `network: ["127.0.0.1:6380"]`},
			{"-h wild.remit.test -p 6381", `network: ["wild.remit.test:6381"]`}, // a wildcard reaches no private address
			{"-s /run/db/other.sock", `sockets: ["/run/db/other.sock"]`},
		} {
			text := approval
			if strings.HasPrefix(refusal[0], "-h 10.") { // without the names that the hosts file gives the address
				text = strings.Replace(text, `"listed.hosts.test:6379", `, "", 1)
			}
			r.routine(1, text+"  - shell: redis-cli "+refusal[0]+" set reached yes").
				says("to permit what the sandbox refused, add " + refusal[1] + " to the job layer\n")
		}
		r.remit("", 0, "learn", "backup").says("cache.remit.test:6380", "db.remit.test:"+port, "/run/db/.s.PGSQL."+port,
			"localhost:"+port, "/run/db/other.sock", "the sandbox refused")

		r.write("child.yaml", approval+"  - shell: redis-cli -h 127.0.0.1 set reached yes || pg_dump -h /run/db -p "+port+" -U remit postgres")
		r.write("child.yaml", strings.Replace(r.read("child.yaml"), "network: [", `network: ["127.0.0.1:6379", `, 1))
		r.remit("", 0, "apply", "child.yaml")
		r.routine(1, "approval: {tools: [run_routine, shell], network: ['*']}\nsteps: [run: backup]").says("sockets: [", "parent layer")

		r.routine(1, approval+"  - {shell: redis-cli -h cache.remit.test set reached yes, limit: {network: []}}").says("step layer")
		r.routine(1, approval+"  - {shell: pg_dump -h /run/db -p "+port+" -U remit postgres, limit: {sockets: []}}").says("step layer")
	})
	if keys := i.sh("redis-cli dbsize"); keys != "0" || nextPort.Load()+otherSocket.Load() != 0 {
		t.Errorf("what is not listed was reached: %s keys, %d and %d connections", keys, nextPort.Load(), otherSocket.Load())
	}
	if strings.Contains(i.lookups.String(), "elsewhere") {
		t.Errorf("a name that is not listed was looked up:\n%s", &i.lookups)
	}
}

func TestSSHWorksWithAKeyThatStaysOutside(t *testing.T) {
	i := onIsland(t, "/usr/sbin/sshd", "ssh", "rsync", "git")
	if i == nil {
		return
	}
	me, err := user.Current()
	must(t, err)
	i.sh(`for name in host stranger key; do ssh-keygen -q -t ed25519 -N '' -f $name; done; ssh-keygen -q -t rsa -b 2048 -N '' -f rsa
		cat key.pub rsa.pub > authorized; echo "git.remit.test,inner.remit.test $(cat host.pub)" > known_hosts`)
	for port, hostKey := range map[string]string{"22": "/run/host", "2222": "/run/stranger"} {
		i.daemon(":"+port, "/usr/sbin/sshd", "-D", "-e", "-f", "/dev/null", "-p", port, "-h", hostKey, "-o", "PidFile=none",
			"-o", "AuthorizedKeysFile=/run/authorized", "-o", "StrictModes=no", "-o", "Subsystem=sftp internal-sftp",
			"-o", "PermitUserRC=no", "-o", "SetEnv=HOME=/run/home")
	}
	const approval = `
approval:
  rules:
    - allow: [shell(git *), shell(rsync *), shell(scp *), shell(sftp *), shell(ssh *), shell(./look)]
    - allow: shell(GIT_SSH_COMMAND=ssh -p 22 git *)
  network: ["git.remit.test:22", "git.remit.test:2222"]
  secrets: [KEY, RSA]
steps:
`
	i.eachSandbox(func(r resident) {
		far := r.path("../../far-" + strings.Split(r.dir, "/")[2])
		fill := strings.NewReplacer("USER", me.Username, "HOST", me.Username+"@git.remit.test", "FAR", far).Replace
		r.sh(fill("git init -q --bare FAR/repo.git; cd ws; git init -q -b main; echo one > file; git add file; git commit -qm one"))
		r.write("ws/look", `#!/bin/sh
env; grep -rs '' "${SSH_AUTH_SOCK%/*}"; ssh-add -L > key.pub
ssh-keygen -Y sign -n file -f key.pub file || echo "it did not sign"`)
		key := i.sh("cat key")
		r.remit(key, 0, "secret", "set", "KEY", "--ssh", "--known-hosts", "/run/known_hosts")
		r.remit(i.sh("cat rsa"), 0, "secret", "set", "RSA", "--ssh", "--known-hosts", "/run/known_hosts")
		r.routine(0, approval+fill(`
  - {secrets: [KEY], shell: "git push HOST:FAR/repo.git main"}
  - {secrets: [KEY], shell: "GIT_SSH_COMMAND='ssh -p 22' git ls-remote HOST:FAR/repo.git"}
  - {secrets: [KEY], shell: "rsync file HOST:FAR/synced"}
  - {secrets: [RSA], shell: "scp file HOST:FAR/copied"}
  - {secrets: [KEY], shell: "ssh -J HOST USER@inner.remit.test true && sftp -b - HOST", stdin: pwd}
  - {secrets: [KEY], shell: ./look > seen}`))
		if got := i.sh(fill("git -C FAR/repo.git show main:file; cat FAR/synced FAR/copied")); got != "one\none\none" {
			r.t.Errorf("the host has %q", got)
		}
		if seen := r.read("ws/seen"); strings.Contains(seen, strings.Split(key, "\n")[3]) || !strings.Contains(seen, "it did not sign") {
			r.t.Errorf("the command saw:\n%s", seen)
		}

		r.routine(1, approval+fill(`  - {secrets: [KEY], shell: "ssh -p 2222 HOST touch FAR/in"}`)).says("Host key verification failed")
		r.routine(1, approval+fill(`  - {secrets: [KEY], shell: "ssh -p 2222 -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null HOST touch FAR/in"}`)).
			says("no SSH key of this step's is for the host")
		r.routine(1, approval+fill(`  - {secrets: [KEY], shell: "ssh -A HOST 'ssh-add -l && touch FAR/in'"}`)).says("cannot be forwarded")
		r.routine(1, approval+fill(`  - {shell: "ssh -o StrictHostKeyChecking=no -o BatchMode=yes HOST touch FAR/in"}`))
		if _, err := os.Stat(far + "/in"); err == nil {
			r.t.Error("a login worked that must not")
		}
	})
}

func TestPackagesAreInstalledFromTheRegistries(t *testing.T) {
	i := onIsland(t, "npm", "/usr/bin/pip3")
	if i == nil {
		return
	}
	i.sh(`mkdir package; echo '{"name": "pad", "version": "1.0.0"}' > package/package.json; tar czf pad.tgz package`)
	const wheel = "pad-1.0-py3-none-any.whl"
	files := map[string]string{
		"npm.remit.test/pad/-/pad-1.0.0.tgz":           (&site{dir: "/run"}).read("pad.tgz"),
		"go.remit.test/example.com/pad/@v/v1.0.0.info": `{"Version": "v1.0.0"}`,
		"go.remit.test/example.com/pad/@v/v1.0.0.mod":  "module example.com/pad\n",
		"go.remit.test/example.com/pad/@v/v1.0.0.zip":  string(zipOf(t, map[string]string{"example.com/pad@v1.0.0/go.mod": "module example.com/pad\n"})),
		"pip.remit.test/simple/pad/":                   `<!DOCTYPE html><a href="/` + wheel + `">` + wheel + `</a>`,
		"pip.remit.test/" + wheel: string(zipOf(t, map[string]string{
			"pad.py": "", "pad-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: pad\nVersion: 1.0\n",
			"pad-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n", "pad-1.0.dist-info/RECORD": "",
		})),
	}
	i.serveWeb(":443", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if text, ok := files[req.Host+req.URL.Path]; ok {
			_, _ = fmt.Fprint(w, text)
		} else {
			http.NotFound(w, req)
		}
	}), i.certificate)
	i.eachSandbox(func(r resident) {
		r.site = r.with("npm_config_registry=https://npm.remit.test/", "npm_config_cafile=/run/ca.pem", "REQUESTS_CA_BUNDLE=/run/ca.pem",
			"GOPROXY=https://go.remit.test", "GOSUMDB=off", "GOTOOLCHAIN=local", "PIP_INDEX_URL=https://pip.remit.test/simple")
		r.write("ws/package.json", `{"name": "app", "dependencies": {"pad": "1.0.0"}}`)
		r.write("ws/package-lock.json", `{"name": "app", "lockfileVersion": 3, "packages": {"": {"dependencies": {"pad": "1.0.0"}},
			"node_modules/pad": {"version": "1.0.0", "resolved": "https://npm.remit.test/pad/-/pad-1.0.0.tgz"}}}`)
		r.write("ws/go.mod", "module app\ngo 1.21\nrequire example.com/pad v1.0.0\n")
		r.routine(0, `
approval:
  rules: [allow: [shell(npm ci *), shell(go mod download *), shell(pip3 install *)]]
  network: ["@packages"]
steps:
  - shell: npm ci --fetch-retries 0 --no-audit --no-update-notifier
  - shell: go mod download -json > downloaded
  - shell: pip3 install --disable-pip-version-check --target lib pad`)
		if !r.exists("ws/node_modules/pad/package.json") || !r.exists("ws/lib/pad.py") || !strings.Contains(r.read("ws/downloaded"), `v1.0.0.zip"`) {
			r.t.Errorf("something is missing:\n%s", r.sh("find ws; cat ws/downloaded"))
		}
	})
}

func TestAHogFailsAloneAtItsLimit(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{"namespaces", "landlock"} {
		s := newSite(t).with("REMIT_SANDBOX=" + mechanism)
		const head = "workspace: ws\napproval:\n  rules: [allow: [shell(sleep *), shell(python3 *), shell(touch *)]]\n" +
			"  resources: {memory: 100M, processes: 500}\nsteps:\n"
		// Each stops by itself, well within what the machine has.
		s.apply("forks", head+"  - {limit: {resources: {processes: 30}}, shell: 'for i in {1..120}; do sleep 20 & done; wait; touch survived'}")
		s.apply("hog", head+`  - shell: python3 -c 'import time; held = b"x" * (200 << 20); time.sleep(20)'; touch survived`)
		s.apply("modest", head+"  - shell: until [ -e go ]; do sleep 0.05; done")
		server := s.serve("--slots", "3")
		modest := s.trigger("modest")
		for routine, want := range map[string]string{
			"forks": "{processes: 30}; to permit more, raise that in the step layer",
			"hog":   "{memory: 100M}; to permit more, raise that in the job layer",
		} {
			id := s.trigger(routine)
			s.awaitEnd(id, jobctx.Failed, jobctx.ReasonResourceLimit)
			s.run(0, "logs", id).says(want)
		}
		s.write("ws/go", "now")
		s.awaitEnd(modest, jobctx.Succeeded, "")
		s.wantFile("ws/survived", "")
		server.kill()
	}
}
