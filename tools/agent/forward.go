package agent

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/remit-run/remit/jobctx"
)

// maxRequest bounds a program's request, and one line of a provider's answer.
const maxRequest = 64 << 20

// upstream follows no redirect, which could take the key elsewhere.
var upstream = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error {
	return http.ErrUseLastResponse
}}

// serveReply passes a program's request on to its model, if the budget has room, and records the reply.
func (b *bridge) serveReply(w http.ResponseWriter, r *http.Request) {
	b.turn.Lock()
	defer b.turn.Unlock()
	var profile Profile
	if !b.over() {
		b.requests++
		model, err := b.models.open(b.outcome.Model)
		if err == nil {
			profile = profileOf(b.outcome.Model, model)
			_, err = b.room(profile)
		}
		if err != nil {
			b.halt(err)
		}
	}
	if b.over() {
		refuseRequest(w, http.StatusBadRequest, "Remit has paused or ended the job")
		return
	}
	req, err := b.onward(r, profile.Endpoint)
	if err != nil {
		refuseRequest(w, http.StatusBadRequest, err.Error())
		return
	}
	resp, err := upstream.Do(req)
	if err != nil {
		b.outage = &Transient{Err: err}
		refuseRequest(w, http.StatusBadGateway, b.call.Mask(err.Error()))
		return
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		b.passRefusal(w, resp, profile.Endpoint.Key)
		return
	}
	b.outage = nil
	reply := passReply(w, resp)
	if reply.Usage == (jobctx.Usage{}) { // a server that does not count
		reply.Usage = jobctx.Usage{
			Input: int(req.ContentLength) / bytesPerToken, Output: len(reply.Text) / bytesPerToken,
		}
	}
	reply.Usage.Turns, reply.Usage.Cost = 1, profile.Price.cost(reply)
	if err := b.noteReply(b.ctx, reply); err != nil {
		b.halt(err)
	}
}

func refuseRequest(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	quoted, _ := json.Marshal(message) // text always encodes
	_, _ = fmt.Fprintf(w, `{"type":"error","error":{"type":"invalid_request_error","message":%s}}`, quoted)
}

// onward returns the request that the provider gets: with the key, and for the step's model whichever was asked for.
func (b *bridge) onward(r *http.Request, to Endpoint) (*http.Request, error) {
	if to == (Endpoint{}) {
		return nil, errors.New("the worker has not said where this model is served")
	}
	var members map[string]json.RawMessage
	if err := json.NewDecoder(io.LimitReader(r.Body, maxRequest)).Decode(&members); err != nil || members == nil {
		return nil, errors.New("the request is not a JSON object of at most 64 MiB")
	}
	_, model, _ := strings.Cut(b.outcome.Model, "/")
	members["model"], _ = json.Marshal(model) // text always encodes
	if b.task.MaxOutput > 0 {
		members[b.api.outputLimit] = fmt.Append(nil, b.task.MaxOutput)
	}
	dropHostedTools(members)
	body, err := json.Marshal(members)
	if err != nil {
		return nil, err
	}
	address := strings.TrimSuffix(cmp.Or(to.URL, b.api.base), "/") + b.api.path
	// It outlasts the program's own request, so that a reply is counted even if the program does not read it all.
	req, err := http.NewRequestWithContext(b.ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery, req.Header = r.URL.RawQuery, r.Header.Clone()
	for _, name := range []string{"Authorization", "X-Api-Key", "Accept-Encoding", "Connection"} {
		req.Header.Del(name)
	}
	if to.Key != "" {
		req.Header.Set(b.api.keyHeader, b.api.keyPrefix+to.Key)
	}
	return req, nil
}

// dropHostedTools takes out of a request the tools that the provider would run itself, such as a web search.
// No gate would see their calls.
func dropHostedTools(request map[string]json.RawMessage) {
	delete(request, "mcp_servers")
	var offered []json.RawMessage
	if json.Unmarshal(request["tools"], &offered) != nil {
		delete(request, "tools")
		return
	}
	request["tools"], _ = json.Marshal(slices.DeleteFunc(offered, func(raw json.RawMessage) bool { // they were JSON
		var tool struct{ Type, Execution string }
		return json.Unmarshal(raw, &tool) != nil ||
			!slices.Contains([]string{"", "custom", "function", "namespace"}, tool.Type) && tool.Execution != "client"
	}))
}

// passRefusal gives the program a provider's error, which may quote the key.
func (b *bridge) passRefusal(w http.ResponseWriter, resp *http.Response, key string) {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxPrinted)) // a part will do
	text := b.call.Mask(string(body))
	if key != "" {
		text = strings.ReplaceAll(text, key, b.token)
	}
	b.outage = nil
	if resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode >= http.StatusInternalServerError {
		b.outage = &Transient{Err: fmt.Errorf("%s: %.300s", resp.Status, text)}
	}
	for _, name := range []string{"Content-Type", "Retry-After"} {
		w.Header()[name] = resp.Header[name]
	}
	w.WriteHeader(resp.StatusCode)
	_, _ = io.WriteString(w, text) // the program may have gone
}

// passReply gives the program a reply as it arrives, and returns its text and its usage.
func passReply(w http.ResponseWriter, resp *http.Response) (reply Reply) {
	w.Header()["Content-Type"] = resp.Header["Content-Type"]
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		whole, _ := io.ReadAll(io.LimitReader(resp.Body, maxRequest)) // the program refuses a part
		_, _ = w.Write(whole)
		reply.read(whole)
		return reply
	}
	lines := bufio.NewScanner(resp.Body)
	lines.Buffer(nil, maxRequest)
	for lines.Scan() {
		_, _ = fmt.Fprintf(w, "%s\n", lines.Bytes()) // it is counted whether or not the program reads on
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			reply.read(data)
		} else if len(lines.Bytes()) == 0 {
			_ = http.NewResponseController(w).Flush()
		}
	}
	return reply
}

// tokenCounts has the names of both Anthropic's Messages and OpenAI's Responses.
type tokenCounts struct {
	Input       int `json:"input_tokens"`
	Output      int `json:"output_tokens"`
	CacheReads  int `json:"cache_read_input_tokens"`
	CacheWrites int `json:"cache_creation_input_tokens"`
	// Details says how much of Input was cached, at OpenAI. Anthropic leaves that out of Input.
	Details struct {
		Cached int `json:"cached_tokens"`
	} `json:"input_tokens_details"`
}

// read takes in one event of a reply, or a whole one. Counts are running totals.
func (r *Reply) read(data []byte) {
	var event struct {
		Type              string
		Delta             json.RawMessage
		Usage             tokenCounts
		Message, Response struct{ Usage tokenCounts }
	}
	_ = json.Unmarshal(data, &event) // what does not fit is of no interest
	for _, c := range []tokenCounts{event.Usage, event.Message.Usage, event.Response.Usage} {
		r.Usage.Input = max(r.Usage.Input, c.Input+c.CacheWrites-c.Details.Cached)
		r.Usage.Cached = max(r.Usage.Cached, c.CacheReads+c.Details.Cached)
		r.Usage.Output, r.CacheWrites = max(r.Usage.Output, c.Output), max(r.CacheWrites, c.CacheWrites)
	}
	var delta struct{ Text string }
	switch event.Type {
	case "content_block_delta":
		_ = json.Unmarshal(event.Delta, &delta)
	case "response.output_text.delta":
		_ = json.Unmarshal(event.Delta, &delta.Text)
	}
	r.Text += delta.Text
}
