package shellscan

import (
	"testing"
	"time"

	"github.com/remit-run/remit/jobctx"
)

func layerOf(t *testing.T, name jobctx.LayerName, allows, denies []string) jobctx.Layer {
	c := &jobctx.Context{}
	for _, written := range []struct {
		action  jobctx.Action
		targets []string
	}{{jobctx.Allow, allows}, {jobctx.Deny, denies}} {
		for _, target := range written.targets {
			parsed, err := jobctx.ParseRule(written.action, "shell"+target)
			if err != nil {
				t.Fatal(err)
			}
			c.Rules = append(c.Rules, parsed)
		}
	}
	return jobctx.NewLayer(name, c, workspace, time.Now())
}

func TestWhatAPatternMustSpellOut(t *testing.T) {
	type list = []string
	for _, tt := range []struct {
		text           string
		allows, denies list
		allowed        bool
	}{
		{"PYTHONPATH=src A=$x timeout 5 python3 x", list{"(PYTHONPATH=src python3 *)"}, nil, true},
		{"A=1 PYTHONPATH=src timeout 5 python3 x", list{"(A=1 PYTHONPATH=src timeout 5 python3 *)"}, nil, true},
		{"PYTHONPATH=src python3 x", list{"(PYTHONPATH=* python3 *)", "(*python3 *)", "(P*)"}, nil, false},
		{"PYTHONPATH=$x python3 x", list{"(PYTHONPATH=* python3 *)"}, nil, false},
		{"PYTHONPATH='src python3' rm x", list{"(PYTHONPATH=src python3 *)"}, nil, false},
		{"A='1 ls' rm x", list{"(A=1 ls *)"}, nil, false},
		{"CFLAGS='-O2 -g' make all", list{"(CFLAGS=-O2 -g make *)"}, nil, true},
		{"PYTHONPATH=src NODE_OPTIONS=-rx python3 x", list{"(PYTHONPATH=src python3 *)"}, nil, false},
		{"PYTHONPATH=src env NODE_OPTIONS=-rx node", list{"(PYTHONPATH=src env *)", "(node *)"}, nil, false},
		{"env PYTHONPATH=src python3 x", list{"(env *)", "(PYTHONPATH=src python3 *)"}, nil, true},
		{"env PYTHONPATH=src python3 x", list{"(env *)", "(python3 *)"}, nil, false},
		{"env PYTHONPATH=src nice python3 x", list{"(env *)", "(nice python3 *)"}, nil, false},
		{"f() { python3 x; }; PYTHONPATH=src f", list{"(python3 *)"}, nil, false},
		{"export PYTHONPATH=src; python3 x", list{"(export PYTHONPATH=src)", "(python3 *)"}, nil, true},
		{"export PYTHONPATH=src; python3 x", list{"(export *)", "(python3 *)"}, nil, false},
		{"PYTHONPATH=src; python3 x", list{"(python3 *)"}, nil, false},
		{"f() { local PYTHONPATH=src; }", list{"(local PYTHONPATH=src)"}, nil, false},
		{"PATH=. python3 x", list{"(PATH=. python3 *)"}, nil, false},
		{"PYTHONPATH=src python3 x", list{""}, list{"(rm *)"}, false},
		{"RSYNC_RSH='ssh -p 2' rsync a b:", list{"(RSYNC_RSH=ssh -p 2 rsync *)"}, list{"(rm *)"}, true},
		{"RSYNC_RSH='rm x' rsync a b:", list{"(RSYNC_RSH=rm x rsync *)"}, list{"(rm *)"}, false},
		{"git -c core.sshCommand='ssh -p 2' fetch", list{"(git -c core.sshCommand=ssh -p 2 *)"}, list{"(git push *)"}, true},
		{"git -c core.sshCommand='ssh -p 2' push", list{"(git -c core.sshCommand=ssh -p 2 *)"}, list{"(git push *)"}, false},
		{"git -c core.sshCommand='ssh -p 2 fetch' push", list{"(git -c core.sshCommand=ssh -p 2 fetch *)"}, nil, false},
		{"git -c core.sshCommand='ssh -p 2; rm x' fetch", list{"(git -c core.sshCommand=ssh -p 2*)"}, nil, false},
		{"git -c core.sshCommand=ssh -c core.sshCommand=rm fetch", list{"(git -c core.sshCommand=ssh *)"}, nil, false},
		{"git -c core.sshCommand=ssh fetch", list{"(git *)"}, nil, false},
		{"git -C $x -c core.sshCommand=rm fetch", list{"(git *)"}, nil, false},
		{". ./env.sh prod", list{"(. ./env.sh *)"}, nil, true},
		{"source ./env.sh", list{"(*.sh)"}, nil, false},
		{"source ./env.sh", list{"(source *)"}, list{"(./env.sh)"}, false},
		{". ./env.sh", list{"(. *)"}, list{"(source *)"}, false},
		{"source ./env.sh", list{""}, list{"(rm *)"}, false},
		{"source /dev/stdin", list{"(source *)"}, nil, false},
		{"find . -name '*.log'", list{`\(find . -name \*.log)`}, nil, true},
		{"find . -name a.log", list{`\(find . -name \*.log)`}, nil, false},
		{"find . -name *.log", list{`\(find . -name \*.log)`}, nil, false},
		{`echo '\a'`, list{`(echo \*)`}, nil, true},
		{`echo '\*' more`, list{`\(echo \\\* *)`}, nil, true},
		{`rm "$x"`, list{""}, list{`\(rm \*)`}, false},
		{`rm x`, list{""}, list{`\(rm \*)`}, true},
	} {
		call := jobctx.Call{Tool: "shell", Subjects: mustScan(t, tt.text, nil).Commands}
		v := jobctx.Decide([]jobctx.Layer{layerOf(t, jobctx.JobLayer, tt.allows, tt.denies)}, call)
		if (v.Action == jobctx.Allow) != tt.allowed {
			t.Errorf("%s under %v less %v: %+v", tt.text, tt.allows, tt.denies, v)
		}
	}
}

func TestEachLayerMustAllowWhatOneSpellsOut(t *testing.T) {
	call := jobctx.Call{Tool: "shell", Subjects: mustScan(t, "cd src && python3 x", jobctx.Vars{"PYTHONPATH": "src"}).Commands}
	job := layerOf(t, jobctx.JobLayer, []string{"(PYTHONPATH=src python3 *)"}, nil)
	for rules, want := range map[[2]string]jobctx.Action{
		{"", "(rm *)"}: jobctx.Allow, {"", "(python3 *)"}: jobctx.Deny, {"(python3 *)", "(rm *)"}: jobctx.Deny,
	} {
		worker := layerOf(t, jobctx.WorkerLayer, rules[:1], rules[1:])
		if v := jobctx.Decide([]jobctx.Layer{worker, job}, call); v.Action != want {
			t.Errorf("with a worker's %q: %+v", rules, v)
		}
	}
}

func TestARefusalListsEveryRuleThatIsLacking(t *testing.T) {
	text := "source env.sh; ls; make a; PYTHONPATH=src python3 x; make a; find . -name '*.c'; rm x; wait"
	call := jobctx.Call{Tool: "shell", Subjects: mustScan(t, text, nil).Commands}
	v := jobctx.Decide([]jobctx.Layer{layerOf(t, jobctx.JobLayer, []string{"(ls)"}, nil)}, call)
	const want = `- allow: shell(source env.sh)
- allow: shell(make a)
- allow: shell(PYTHONPATH=src python3 x)
- allow: shell\(find . -name \*.c)
- allow: shell(rm x)`
	if got := v.Remedy + "\n" + v.MoreRemedies; got != want {
		t.Errorf("got:\n%s", got)
	}
}
