package tests

import (
	"maps"
	"testing"

	"github.com/remit-run/remit/jobctx"
)

func TestAMistypedNodeCanBeMended(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		s.apply("r", quietRoutine)
		f := s.front("--name", "builder")
		b := f.browse()
		b.open(f.url + "/routines/r")
		b.fill("[name=settings]", "node=biulder")
		b.tap("#overrides button")
		b.await("#absent", "no live worker named “biulder”")
		b.await("#absent", "The live ones are: builder")
		id := s.trigger("r")
		b.open(f.url + "/jobs/" + id)
		b.await("#why", "pinned to the node")
		b.tap("#why a")
		b.tap("[name=clear]")
		b.await("#stalled-biulder", "go to any worker")
		b.look("routine-stalled")
		if s.job(id).State != jobctx.Queued {
			t.Fatal("the job did not wait to be freed")
		}
		b.tap("#stalled-biulder button")
		b.await("#saved", "You freed 1 job")
		s.awaitEnd(id, jobctx.Succeeded, "")
	})
}

func TestARefusedFormKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const routine = "inputs: {title: untitled, body: none, kept: usual}\nsteps: [{shell: touch refused}]"
	s.write("routines/r.yaml", routine)
	s.write("routines/dropped.yaml", routine)
	s.write("routines/broken.yaml", "stepz: []")
	s.apply("deleted", routine)
	f := s.front("--routines", "routines")
	b := f.browse()
	b.open(f.url + "/routines")
	b.await("#files", "broken.yaml")
	b.await("#files", "stepz")
	b.look("routines-broken")

	const body = "\ntwo\nlines\n"
	run := func(name, once string, meanwhile func(), refusal string) {
		t.Helper()
		b.open(f.url + "/routines/" + name)
		b.fill("[name='input.body']", body)
		b.fill("[name=once]", once)
		b.tap("[name='empty.title']")
		meanwhile()
		b.tap("#trigger button")
		b.await("#refusal", refusal)
		b.want(`(f => [f["input.body"].value, f["empty.title"].checked, f.once.value])(document.forms.trigger)`, body+",true,"+once)
		b.until("location.pathname == '/routines/" + name + "'")
	}
	run("deleted", "", func() { s.run(0, "delete", "deleted") }, "is no routine")
	b.look("routine-deleted")
	run("dropped", "", func() {
		s.sh("rm routines/dropped.yaml")
		b.await("h1", "removed")
	}, "put it back")
	run("r", "verbos=true", func() {}, `"verbos" cannot be set`)
	if jobs := s.jobs(); len(jobs) != 0 {
		t.Fatalf("a refused form made %+v", jobs)
	}
	b.fill("[name=once]", "")
	b.tap("#trigger button")
	b.await("#state", "failed")
	id := s.latest()
	if got := s.job(id).Plan.Inputs; !maps.Equal(got, jobctx.Vars{"title": "", "body": body, "kept": "usual"}) {
		t.Errorf("the inputs are %q", got)
	}

	s.run(0, "retry", id)
	b.tap("#retry button")
	b.await("#refusal", "already retried")
	b.count("#refusal a[href$='"+s.latest()+"'], #calls", 2)
	b.tap("#anew a")
	b.await("#trigger", "These are the inputs of")
	b.want(`(f => [f["input.body"].value, f["empty.title"].checked])(document.forms.trigger)`, body+",true")

	b.fill("[name=settings]", "autonomy=supervized")
	b.tap("#overrides button")
	b.await("#refusal", `autonomy "supervized"`)
	b.want("document.forms.overrides.settings.value", "autonomy=supervized")
}
