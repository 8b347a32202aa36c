package sandbox

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/tools/internal/sandbox/internal/supervisor"
)

func TestFilesOutsideScopesAreClosed(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		f.put("docs/page", "text")
		f.Read = []string{f.root + "/docs", f.root + "/missing"}
		f.Write = append(f.Write, f.put("outside/log", "old"))
		before, err := os.Stat(f.root + "/docs/page")
		must(f.T, err)
		f.succeeds(`cat ../docs/page; printf new > ../outside/log; mkdir d; cp -a file d/a; mv d/a b; ln b d/c; ln -s b l
			chmod 751 b; touch -d @86400 b; touch -h l; chown "$(id -u)" b; stat -c '%a %Y' b`, "751 86400")
		f.fails("cat ../outside/secret", "ln -s ../outside/secret s; cat s", "ln ../outside/secret h", "ln ../docs/page h",
			"cat /proc/$PPID/root/$ROOT/outside/secret", "echo x > ../outside/new", "echo x > ../new", "echo x >> ../docs/page",
			"rm ../docs/page", "mv ../docs/page .", "truncate -s0 ../docs/page", "chmod 777 ../docs/page", "touch ../docs/page",
			"ln -s ../docs/page p; chmod 777 p", "exec 3<../docs/page; chmod 777 /proc/self/fd/3", "chown $(id -u) ../docs/page",
			"mknod node c 1 3", "unshare -Ur true")
		f.holds("outside/new", "")
		f.holds("new", "")
		f.holds("docs/page", "text")
		f.holds("outside/log", "new")
		after, err := os.Stat(f.root + "/docs/page")
		if err != nil || after.Mode() != before.Mode() || !after.ModTime().Equal(before.ModTime()) {
			f.Errorf("the read-only file changed: %v, %v", after, err)
		}
	})
}

func TestReadOnlyWorkspace(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		f.Read, f.Write = f.Write, nil
		f.succeeds("ls; cat file", "mine")
		f.fails("echo x > file", "echo x > new")
		f.holds("work/file", "mine")
		f.holds("work/new", "")
	})
}

func TestPlantedLinksGrantNothing(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		f.put("versions/1/tool", "tool")
		for link, target := range map[string]string{"/scope": "outside", "/work/bin": "../outside", "/current": "versions/1"} {
			must(f.T, os.Symlink(target, f.root+link))
		}
		f.Write = append(f.Write, f.root+"/scope", f.root+"/scope/secret")
		f.Toolchains = []string{f.work + "/bin", f.root + "/current"}
		f.succeeds("cat ../current/tool", "tool")
		f.fails("cat ../scope/secret", "cat bin/secret", "echo x > ../outside/secret")
		f.holds("outside/secret", "hunter2")
	})
}

func TestTemporaryFolderIsPrivate(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		output, code := f.shell(`set -e; d=$(mktemp -d); touch $d/a; chmod 0 $d; printf %s $d`)
		if code != 0 || exists(output) {
			f.Errorf("exit %d; %s must not outlast the command", code, output)
		}
	})
}

func TestRootHasNoPowerOverFiles(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		must(f.T, os.Chmod(f.put("work/locked", "hunter2"), 0))
		f.fails("cat locked")
		f.succeeds("grep CapEff /proc/self/status", "0000000000000000")
		spec, err := f.spec(supervisor.Mode(f.Mechanism))
		must(f.T, err)
		for _, place := range spec.Places {
			for _, secret := range []string{"/etc/shadow", "/etc/ssl/private", "/etc/ssh", "/root", "/dev/mem", "/run"} {
				if (place.Kind == supervisor.ReadOnly || place.Kind == supervisor.Writable) && fspath.Within(place.Path, secret) {
					f.Errorf("%s exposes %s", place.Path, secret)
				}
			}
		}
	})
}

func TestDataFolderIsHidden(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		f.put("state/data/key", "hunter2")
		f.put("state/data/jobs/2/file", "hunter2")
		f.put("state/data/jobs/1/file", "own")
		f.put("state/notes", "notes")
		data := f.root + "/state/data"
		f.Hidden, f.Own = []string{data}, []string{data + "/jobs/1"}
		f.Write = append(f.Write, data+"/jobs/1", data+"/jobs/2", data+"/key")
		f.Env = append(f.Env, "DATA="+data)
		check := func() {
			f.Helper()
			f.succeeds("cd $DATA/jobs/1; touch new; cat file", "own")
			f.fails("cat $DATA/key", "cat $DATA/jobs/2/file", "echo x > $DATA/key", "echo x > $DATA/new", "ls $DATA | grep key",
				"mv $DATA $DATA.old", "mv $ROOT/state $ROOT/moved")
			f.holds("state/data/key", "hunter2")
			f.holds("state/data/new", "")
		}
		check()
		f.Read = []string{"/"}
		check()
		f.succeeds(`cat $ROOT/state/notes; touch "$TMPDIR/a"`, "notes")
		f.Read, f.Toolchains = nil, []string{f.root + "/state"}
		check()
		for _, scope := range []string{f.root, "/"} {
			if f.Write = append(f.Write, scope); f.Mechanism == Landlock {
				f.refused()
				continue
			}
			check()
			f.succeeds("printf changed > $ROOT/state/notes", "")
			f.holds("state/notes", "changed")
		}
	})
}

func TestHiddenFile(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		if f.Hidden = []string{f.put("work/remit.db", "hunter2")}; f.Mechanism == Landlock {
			f.refused()
			return
		}
		f.fails("cat remit.db", "echo x > remit.db", "rm remit.db")
		f.holds("work/remit.db", "hunter2")
	})
}

func TestRoutinesAndPolicyAreFrozen(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		f.put("a/routines/nightly.yaml", "routine")
		f.put("a/routines/api/main.go", "code")
		routines := f.root + "/a/routines"
		f.Dir, f.FrozenDirs, f.Frozen = routines, []string{routines}, []string{f.put("a/routines/policy.yaml", "policy")}
		check := func() {
			f.Helper()
			f.succeeds("cat nightly.yaml; echo x > api/new", "routine")
			f.fails("echo x > new.yaml", "echo x >> nightly.yaml", "rm nightly.yaml", "mv api/new new.yaml", "ln -s api/new new.yaml",
				"echo x > policy.yaml", "mv policy.yaml api", "ln policy.yaml api/link", "chmod 0 policy.yaml",
				"mv $ROOT/a/routines $ROOT/a/old", "mv $ROOT/a $ROOT/b")
			f.holds("a/routines/new.yaml", "")
			f.holds("a/routines/nightly.yaml", "routine")
			f.holds("a/routines/policy.yaml", "policy")
		}
		f.Write = []string{routines, routines + "/nightly.yaml"}
		check()
		if f.Write = []string{f.root}; f.Mechanism == Landlock {
			f.refused()
			return
		}
		f.Frozen = append(f.Frozen, f.put("work/etc/policy.yaml", "policy"))
		must(f.T, os.Symlink(f.put("work/linked.yaml", "linked"), routines+"/linked.yaml"))
		check()
		f.succeeds("echo x > $ROOT/work/etc/other", "")
		f.fails("cd $ROOT/work/etc; mv other policy.yaml", "mv $ROOT/work/etc $ROOT/work/old", "echo x > $ROOT/work/linked.yaml")
		f.holds("work/etc/policy.yaml", "policy")
		f.holds("work/linked.yaml", "linked")
	})
}

func TestGuardedPathThatCouldBeReplacedIsRefused(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		f.Frozen = []string{f.work + "/etc/policy.yaml"}
		f.refused()
		must(f.T, os.Symlink("../outside", f.work+"/etc"))
		f.put("outside/policy.yaml", "policy")
		f.refused()
		f.Frozen = []string{"policy.yaml"}
		if err := Check(f.Command); err == nil || !strings.Contains(err.Error(), "absolute") {
			f.Errorf("a relative path gave %v", err)
		}
	})
}

// A read scope of "/" mounts each entry of the host's /tmp, where other programs come and go.
func TestEntriesMayVanishDuringSetUp(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		f.Read = []string{"/"}
		ctx, stop := context.WithCancel(f.Context())
		var churn sync.WaitGroup
		defer churn.Wait()
		defer stop()
		for range 8 {
			churn.Go(func() {
				for ctx.Err() == nil {
					dir, _ := os.MkdirTemp("/tmp", "fleeting")
					time.Sleep(10 * time.Millisecond)
					_ = os.Remove(dir) // it is not there if it could not be made
				}
			})
		}
		for range 15 {
			f.succeeds("cat file", "mine")
		}
	})
}

// afterLayout has the next command call change once its sandbox is laid out,
// just before the supervisor is told. That is when the lease is read again.
func (f *fixture) afterLayout(change func() error) {
	var reads atomic.Int32
	f.Lease = func() time.Time {
		if reads.Add(1) == 2 {
			if err := change(); err != nil {
				f.Error(err)
			}
		}
		return time.Now().Add(time.Hour)
	}
}

func TestAHiddenFileMayVanishDuringSetUp(t *testing.T) {
	f := newFixture(t, Command{Mechanism: Namespaces})
	journal := f.put("state/journal", "hunter2")
	f.Read, f.Hidden = []string{f.root + "/state"}, []string{journal, f.put("state/key", "hunter2")}
	f.afterLayout(func() error { return os.Remove(journal) })
	f.Stdin = strings.NewReader("input")
	f.succeeds("cat; ! cat ../state/key 2>/dev/null", "input")
}

func TestAGuardedFileThatVanishesIsNotLeftOpenOrMadeAnew(t *testing.T) {
	for _, hidden := range []bool{true, false} {
		f := newFixture(t, Command{Mechanism: Namespaces})
		guarded := f.put("work/guarded", "hunter2")
		if hidden {
			f.Hidden = []string{guarded}
		} else {
			f.Frozen = []string{guarded}
		}
		f.afterLayout(func() error { return os.Remove(guarded) })
		f.refused()
		f.holds("work/guarded", "")
	}
}

func TestAGuardedPathKeepsItsMountIfItVanishesDuringLayout(t *testing.T) {
	f := newFixture(t, Command{Mechanism: Namespaces})
	policy := f.put("work/policy.yaml", "policy")
	f.Frozen = []string{policy}
	v, err := newView(f.Command)
	must(t, err)
	must(t, os.Remove(policy))
	places, err := v.mounts()
	must(t, err)
	if !slices.ContainsFunc(places, func(p supervisor.Place) bool { return p.Path == policy && p.Guard }) {
		t.Errorf("nothing guards %s in %v", policy, places)
	}
}
