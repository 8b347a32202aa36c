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
	recent sync.Map // from a tapKey to its *tap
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
	entry, repeated := t.recent.LoadOrStore(key, &tap{done: make(chan struct{})})
	current := entry.(*tap)
	if !repeated {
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

func (t *taps) finish(key string, current *tap, answer http.Header) {
	defer close(current.done)
	if answer.Get("Location") == "" {
		t.recent.Delete(key)
		return
	}
	current.redirect = answer.Clone()
	time.AfterFunc(tapMemory, func() { t.recent.Delete(key) })
}
