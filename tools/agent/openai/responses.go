// Package openai has the agent.Models for OpenAI's Responses API, and for the
// chat completions that Ollama, llama.cpp, vLLM and others serve.
package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/agent"
	"github.com/remit-run/remit/tools/agent/internal/wire"
)

// options are given to a service and not to a client, which would send the environment's key to any server.
func options(at agent.Endpoint) []option.RequestOption {
	list := []option.RequestOption{
		option.WithHTTPClient(wire.Sender{}), option.WithMaxRetries(0), option.WithRequestTimeout(wire.Timeout),
	}
	if at.URL != "" {
		list = append(list, option.WithBaseURL(at.URL))
	}
	if at.Key != "" {
		list = append(list, option.WithAPIKey(at.Key))
	}
	return list
}

type responder struct {
	name    string
	service responses.ResponseService
}

// New returns the model of a name on the Responses API, which is told to store nothing.
// Of the environment it reads OPENAI_ORG_ID and OPENAI_PROJECT_ID.
func New(name string, at agent.Endpoint) agent.Model {
	list := append([]option.RequestOption{option.WithEnvironmentProduction()}, options(at)...)
	if id := os.Getenv("OPENAI_ORG_ID"); id != "" {
		list = append(list, option.WithOrganization(id))
	}
	if id := os.Getenv("OPENAI_PROJECT_ID"); id != "" {
		list = append(list, option.WithProject(id))
	}
	return &responder{name, responses.NewResponseService(list...)}
}

func (m *responder) Reply(ctx context.Context, t agent.Transcript) (agent.Reply, error) {
	request := responses.ResponseNewParams{
		Model: m.name, Instructions: sdk.String(t.System), PromptCacheKey: sdk.String(t.ID),
		Input: responses.ResponseNewParamsInputUnion{OfInputItemList: items(t)},
		// With nothing stored, reasoning can be sent back only in its encrypted form.
		Store:   sdk.Bool(false),
		Include: []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent},
	}
	if limit, tight := wire.OutputLimit(t); tight {
		request.MaxOutputTokens = sdk.Int(limit)
	}
	for _, f := range t.Tools {
		// Strict mode would make every optional parameter required.
		tool := &responses.FunctionToolParam{
			Name: f.Name, Description: sdk.String(f.Description), Strict: sdk.Bool(false),
		}
		if err := json.Unmarshal(f.Schema, &tool.Parameters); err != nil {
			return agent.Reply{}, fmt.Errorf("describe %s: %w", f.Tool, err)
		}
		request.Tools = append(request.Tools, responses.ToolUnionParam{OfFunction: tool})
	}
	request.Reasoning.Effort = sdk.ReasoningEffort(t.Effort)
	response, err := m.service.New(ctx, request, streaming(t, assembleResponse)...)
	if err != nil {
		return agent.Reply{}, wire.Cause(err)
	}
	return readResponse(t, response)
}

func items(t agent.Transcript) responses.ResponseInputParam {
	list := responses.ResponseInputParam{
		responses.ResponseInputItemParamOfMessage(t.Prompt, responses.EasyInputMessageRoleUser),
	}
	for _, turn := range t.Turns {
		for _, item := range turn.Reply.Native {
			list = append(list, param.Override[responses.ResponseInputItemUnionParam](item))
		}
		for _, r := range turn.Results {
			item := responses.ResponseInputItemParamOfFunctionCallOutput(r.Text)
			item.OfFunctionCallOutput.CallID = sdk.String(r.ID)
			list = append(list, item)
		}
		if turn.Message != "" {
			list = append(list,
				responses.ResponseInputItemParamOfMessage(turn.Message, responses.EasyInputMessageRoleUser))
		}
	}
	return list
}

// unfinished has the statuses of a response that the model has not brought to an end.
var unfinished = []responses.ResponseStatus{
	responses.ResponseStatusFailed, responses.ResponseStatusCancelled,
	responses.ResponseStatusQueued, responses.ResponseStatusInProgress,
}

func readResponse(t agent.Transcript, response *responses.Response) (agent.Reply, error) {
	var raw struct{ Output []wire.Object }
	if response != nil && response.Error.Message != "" {
		return agent.Reply{}, failedResponse(response.Error)
	}
	if response == nil || json.Unmarshal([]byte(response.RawJSON()), &raw) != nil || raw.Output == nil ||
		slices.Contains(unfinished, response.Status) {
		return agent.Reply{}, &agent.Transient{
			Err: errors.New("the answer is not a finished response of the Responses API"),
		}
	}
	u := response.Usage
	reply := agent.Reply{
		Text: response.OutputText(), Usage: usage(u.InputTokens, u.InputTokensDetails.CachedTokens, u.OutputTokens),
	}
	if response.IncompleteDetails.Reason == "content_filter" {
		reply.Stop = agent.Declined
	} else if response.Status == responses.ResponseStatusIncomplete {
		reply.Stop = agent.Truncated
	}
	// The API refuses reasoning that it would have to look up, or that nothing follows.
	output := slices.DeleteFunc(raw.Output, func(item wire.Object) bool {
		return item == nil || item.Text("type") == "reasoning" && item.Text("encrypted_content") == ""
	})
	for len(output) > 0 && output[len(output)-1].Text("type") == "reasoning" {
		output = output[:len(output)-1]
	}
	for i, item := range output {
		switch item.Text("type") {
		case "message":
			var parts []wire.Object
			_ = json.Unmarshal(item["content"], &parts) // plain text is no refusal
			if slices.ContainsFunc(parts, func(p wire.Object) bool { return p.Text("type") == "refusal" }) {
				reply.Stop = agent.Declined
			}
		case "function_call":
			cut := item.Text("status") == "incomplete" || reply.Stop != "" && i == len(output)-1
			c := wire.AddCall(t, &reply, item.Text("call_id"), item.Text("name"), arguments(item), cut)
			item.SetText("call_id", c.ID)
			item.SetText("name", c.Name)
			item.SetText("arguments", string(c.Params))
		}
		reply.Native = append(reply.Native, item.JSON())
	}
	return reply, nil
}

// failedResponse treats an error inside a response as the status that it would otherwise have come with.
func failedResponse(e responses.ResponseError) error {
	status := cmp.Or(map[responses.ResponseErrorCode]int{
		responses.ResponseErrorCodeServerError:       http.StatusInternalServerError,
		responses.ResponseErrorCodeRateLimitExceeded: http.StatusTooManyRequests,
	}[e.Code], http.StatusBadRequest)
	return wire.Cause(wire.Classify(status, nil, []byte(e.RawJSON())))
}

// arguments returns a call's parameters, which should be JSON in a string and which some servers send bare.
func arguments(call wire.Object) []byte {
	if raw := call["arguments"]; len(raw) == 0 || raw[0] != '"' {
		return raw
	}
	return []byte(call.Text("arguments"))
}

// usage takes the cached tokens out of a count of input that includes them.
func usage(input, cached, output int64) jobctx.Usage {
	return jobctx.Usage{Input: int(max(input-cached, 0)), Cached: int(cached), Output: int(output)}
}
