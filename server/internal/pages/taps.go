package pages

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"
)

const (
	// tapMemory is how long a form that has had its effect is answered from memory.
	tapMemory = time.Minute
	// formTimeout bounds a form's work, which goes on when its browser hangs up.
	formTimeout = time.Minute
)

// taps make a form that is sent twice from one page, with the same values, the same as one that is sent once.
type taps struct {
	mu     sync.Mutex
	recent map[string]*tap
}

// A tap is a form that is under way, or has lately had its effect.
type tap struct {
	done chan struct{}
	// redirect has the headers of its answer. It is nil if the form was refused.
	redirect http.Header
}

// tapKey identifies one form of one page with its values. It is empty for a request that no page has made.
func (v *visit) tapKey() string {
	if v.form.Get("tap") == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(v.r.URL.EscapedPath()+"?"+v.form.Encode())))
}

// once takes a form, unless the same one has had its effect. Then it repeats that one's answer.
func (t *taps) once(v *visit, take handler) error {
	// A second tap makes the browser hang up on the first, which must still be carried through.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.ctx), formTimeout)
	defer cancel()
	v.ctx = ctx

	key := v.tapKey()
	if key == "" {
		return take(v)
	}
	current, first := t.join(key)
	if first {
		defer t.finish(key, current, v.w.Header())
		return take(v)
	}
	<-current.done
	if current.redirect == nil {
		return take(v)
	}
	maps.Copy(v.w.Header(), current.redirect)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

func (t *taps) join(key string) (_ *tap, first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if earlier := t.recent[key]; earlier != nil {
		return earlier, false
	}
	if t.recent == nil {
		t.recent = map[string]*tap{}
	}
	t.recent[key] = &tap{done: make(chan struct{})}
	return t.recent[key], true
}

func (t *taps) finish(key string, current *tap, answer http.Header) {
	defer close(current.done)
	forget := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.recent, key)
	}
	if answer.Get("Location") == "" {
		forget()
		return
	}
	current.redirect = answer.Clone()
	time.AfterFunc(tapMemory, forget)
}
