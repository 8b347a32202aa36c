package agent

import (
	"math/bits"
	"strings"
)

const (
	// fullPercent is how much of a window a transcript fills before it is summarised.
	fullPercent = 80
	// sparsest is more bytes to a token than any real text has, and sparse more than whole transcripts have.
	sparsest = 20
	sparse   = 8
	// minGrowth is how many bytes a transcript must gain before its count is expected to follow.
	minGrowth = 1000
	// smallestWindow is the least that a local server gives a model by default.
	smallestWindow = 2048
)

// A count is the size of a request in bytes, and in tokens as its server reported them.
type count struct{ bytes, tokens int }

// A window tracks how full the model's context is.
type window struct {
	// last is the latest request, and kept the latest whose tokens kept up with its bytes.
	last, kept count
	// counts is set once the server has reported two different numbers.
	counts bool
	// overflowed is set from an overflow to the next summary. Limit is the least size at which one happened.
	overflowed bool
	limit      int
}

func (w *window) note(c count) {
	w.counts = w.counts || w.last.tokens != 0 && w.last.tokens != c.tokens
	w.last = c
	if w.kept.tokens == 0 || !w.lags(c) {
		w.kept = c
	}
}

// lags reports whether a request's tokens have grown less than any text of its added bytes would make them.
func (w *window) lags(c count) bool {
	return (c.tokens-w.kept.tokens)*sparsest < c.bytes-w.kept.bytes
}

// nearsWindow reports whether the transcript should be summarised before the next request.
func (l *loop) nearsWindow() bool {
	if len(l.transcript.Turns) == 0 {
		return false
	}
	w, size := &l.window, l.transcript.size()
	if w.overflowed {
		return true
	}
	if len(l.transcript.Turns) == 1 { // the opening alone may fill that much, and no summary shortens it
		return false
	}
	model, _ := l.models.open(l.outcome.Model) // the request reports a model that is missing
	tokens := profileOf(l.outcome.Model, model).Window
	expected := w.last.tokens + (size-w.last.bytes)/bytesPerToken
	return tokens > 0 && expected*100 > tokens*fullPercent || w.limit > 0 && size*100 > w.limit*fullPercent
}

// dropsMessages reports whether the server has cut the request down to its window without a word, as Ollama does.
func (l *loop) dropsMessages(tokens int) bool {
	w, now := &l.window, count{l.transcript.size(), tokens}
	if !strings.HasPrefix(strings.ToLower(l.outcome.Model), "compatible/") || now.bytes <= tokens*bytesPerToken {
		return false
	}
	// Windows are powers of two, and a request that was cut to fit can fill one exactly.
	brimful := tokens >= smallestWindow-1 && (bits.OnesCount(uint(tokens)) == 1 || bits.OnesCount(uint(tokens+1)) == 1)
	if brimful && now.bytes > tokens*sparse {
		return true
	}
	counts := w.counts || brimful || tokens != w.last.tokens
	return counts && w.kept.tokens > 0 && w.kept.bytes <= w.kept.tokens*sparse &&
		now.bytes-w.kept.bytes >= minGrowth && w.lags(now)
}

func (l *loop) droppedError(tokens int) error {
	return modelErrorf("the server of %s counted %d tokens of a conversation of about %d, so it has dropped "+
		"the oldest messages to fit its context window; give it a larger one (for Ollama, OLLAMA_CONTEXT_LENGTH or "+
		"num_ctx), and set models.compatible.context_window in the worker's policy so that Remit summarises in time",
		l.outcome.Model, tokens, l.transcript.size()/bytesPerToken)
}
