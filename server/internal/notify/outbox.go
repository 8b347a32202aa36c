// Package notify sends the store's notices to targets, each at least once.
package notify

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/remit-run/remit/internal/retry"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/wakeup"
)

const (
	// pollEvery is how often the outbox is read for what other processes wrote. It is read at most once a pollPause.
	pollEvery = time.Second
	pollPause = 200 * time.Millisecond
	// A delivery is held for longer than a send can take, so that two servers never both send it.
	sendTimeout   = 15 * time.Second
	deliveryLease = 25 * time.Second
	// A failing target is tried at least this often, and each of its deliveries at least that often.
	maxTargetPause   = 8 * time.Second
	maxDeliveryDelay = 5 * time.Minute
	firstDelay       = time.Second
	offerEvery       = time.Hour
	// stopGrace lets a send under way finish at shutdown, so that it is not repeated.
	stopGrace = 2 * time.Second
)

// A Target is a place to send messages.
type Target struct {
	storage.Target
	// Send returns when its context ends. Its error holds no credential.
	Send func(context.Context, Message) error
}

// An Outbox delivers notices. Any number may run on one database.
type Outbox struct {
	Store   *storage.Store
	Targets []Target
	Log     *slog.Logger
	// Tried is told the outcome of every send.
	Tried func(target string, err error)
}

// Offer registers the targets. They get the notices made from the first offer on.
func (o *Outbox) Offer(ctx context.Context) error {
	if len(o.Targets) == 0 {
		return nil
	}
	offered := make([]storage.Target, len(o.Targets))
	for i, t := range o.Targets {
		offered[i] = t.Target
	}
	return o.Store.OfferTargets(ctx, offered)
}

// Run delivers until ctx ends, with links to the pages at url, if there is one.
// Without targets it returns at once, and leaves the notices to other servers.
func (o *Outbox) Run(ctx context.Context, url string) {
	if len(o.Targets) == 0 {
		return
	}
	var loops sync.WaitGroup
	defer loops.Wait()
	wakes := map[string]chan struct{}{}
	for _, t := range o.Targets {
		wake := make(chan struct{}, 1)
		wakes[t.Name] = wake
		loops.Go(func() { o.sendLoop(ctx, t, url, wake) })
	}
	offered, failing := time.Now(), false
	for ctx.Err() == nil {
		changed := o.Store.Changed()
		err := o.poll(ctx, wakes)
		if err == nil && time.Since(offered) > offerEvery {
			offered, err = time.Now(), o.Offer(ctx)
		}
		if err != nil && !failing && ctx.Err() == nil {
			o.Log.Warn("cannot read the outbox; trying again", "error", err)
		}
		failing = err != nil
		wakeup.Sleep(ctx, wakeup.Next(pollPause))
		wakeup.Await(ctx, wakeup.Next(pollEvery), changed)
	}
}

// poll wakes the loop of each target that has something due.
func (o *Outbox) poll(ctx context.Context, wakes map[string]chan struct{}) error {
	unknown, spreadErr := o.Store.SpreadNotices(ctx)
	for _, text := range unknown {
		o.Log.Warn("a notification has nowhere to go", "why", text)
	}
	boxes, err := o.Store.Outboxes(ctx)
	for _, box := range boxes {
		if box.Due > 0 {
			wakeup.Send(wakes[box.Target])
		}
	}
	return errors.Join(spreadErr, err)
}

// sendLoop serves one target, so that a dead one delays no other.
func (o *Outbox) sendLoop(ctx context.Context, t Target, url string, wake <-chan struct{}) {
	failures := 0
	for {
		select {
		case <-ctx.Done():
			return
		case <-wake:
		}
		for ctx.Err() == nil {
			d, err := o.Store.TakeDelivery(ctx, t.Name, deliveryLease)
			if d == nil || err != nil {
				break // poll reports a database that does not answer
			}
			if err = o.deliver(ctx, t, url, d); err == nil {
				failures = 0
				continue
			}
			failures++
			o.Log.Warn("a notification was not delivered; it stays in the outbox",
				"target", t.Name, "attempt", d.Attempts, "error", err)
			wakeup.Sleep(ctx, retry.Delay(firstDelay, maxTargetPause, failures))
		}
	}
}

// deliver sends one delivery and records the outcome. It outlasts running by stopGrace at most, but for that record.
func (o *Outbox) deliver(running context.Context, t Target, url string, d *storage.Delivery) error {
	lasting := context.WithoutCancel(running)
	ctx, cancel := context.WithTimeout(lasting, sendTimeout)
	defer cancel()
	stopWatching := context.AfterFunc(running, func() { time.AfterFunc(stopGrace, cancel) })
	defer stopWatching()
	m, err := compose(ctx, o.Store, url, d)
	if m != nil {
		err = t.Send(ctx, *m)
		o.Tried(t.Name, err)
	}
	if busy, ok := errors.AsType[busyError](err); ok {
		return errors.Join(err, o.Store.PauseTarget(lasting, d, busy.wait))
	}
	if err != nil {
		delay := retry.Delay(firstDelay, maxDeliveryDelay, d.Attempts)
		return errors.Join(err, o.Store.PostponeDelivery(lasting, d, delay))
	}
	return o.Store.FinishDelivery(lasting, d)
}
