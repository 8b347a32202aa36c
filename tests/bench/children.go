package main

import (
	"fmt"
	"time"
)

// children times one parent with no-op children beside as many plain jobs, through the built binary.
func (b *bench) children() {
	const many = 10_000
	for _, on := range []struct {
		name, redis string
		db          func() string
	}{
		{"SQLite", "", func() string { return "" }},
		{"PostgreSQL", b.redis.URL, func() string { return get(b.postgres.Database()) }},
	} {
		measure := func(run func(site) time.Duration) time.Duration {
			must(b.redis.Wipe())
			s := b.site(on.db(), on.redis)
			s.apply(noopRoutine)
			defer s.serve().kill()
			return run(s)
		}
		var plain, all, tenth, throttled []time.Duration
		for range *rounds {
			plain = append(plain, measure(func(s site) time.Duration { return s.batch(many) }))
			all = append(all, measure(func(s site) time.Duration { return s.fanOut(many, many) }))
			tenth = append(tenth, measure(func(s site) time.Duration { return s.fanOut(many/10, many) }))
			throttled = append(throttled, measure(func(s site) time.Duration { return s.fanOut(many, 64) }))
		}
		span(on.name+": 10,000 plain jobs", median(plain))
		span(on.name+": 10,000 children", median(all))
		ratio("children to plain jobs", median(all).Seconds(), median(plain).Seconds())
		ratio("the same, with parallel: 64", median(throttled).Seconds(), median(plain).Seconds())
		ratio("10,000 children to 1,000", median(all).Seconds(), median(tenth).Seconds())
	}
}

func (s site) fanOut(children, parallel int) time.Duration {
	const parent = "approval: {tools: [run_routine]}\nsteps: [{run: noop, for_each: '${{ 1..%d }}', parallel: %d}]"
	s.write("parent.yaml", fmt.Sprintf(parent, children, parallel))
	s.run("apply", "parent.yaml")
	_, took := s.run("trigger", "parent", "--wait")
	return took
}
