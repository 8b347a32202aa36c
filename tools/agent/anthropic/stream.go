package anthropic

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/remit-run/remit/tools/agent"
	"github.com/remit-run/remit/tools/agent/internal/wire"
)

type event struct {
	Type    string
	Index   int
	Message wire.Object
	Block   wire.Object `json:"content_block"`
	Delta   wire.Object
	Usage   wire.Object
}

// A block is one of a message's, while its deltas arrive.
type block struct {
	start  wire.Object
	pieces wire.Pieces
}

// inputPieces is the member of a delta that has a piece of a call's parameters.
const inputPieces = "partial_json"

// assemble returns the message that a stream spells, and shows its text as it comes.
func assemble(t agent.Transcript, events *wire.Events) ([]byte, error) {
	message, usage, blocks := wire.Object{}, wire.Object{}, map[int]block{}
	for events.Next() {
		e, err := wire.Decode[event](events)
		if err != nil {
			return nil, err
		}
		switch e.Type {
		case "error":
			return nil, wire.Failed(events.Data)
		case "message_start":
			maps.Copy(message, e.Message)
			_ = json.Unmarshal(message["usage"], &e.Usage) // a server need not count
		case "content_block_start":
			b := block{wire.Object{}, wire.Pieces{}}
			maps.Copy(b.start, e.Block)
			blocks[e.Index] = b
			wire.Show(t, b.start.Text("text"))
		case "content_block_delta":
			b, started := blocks[e.Index]
			for _, name := range []string{"text", "thinking", "signature", inputPieces} {
				if started && e.Delta[name] != nil {
					b.pieces.Add(name, e.Delta.Text(name))
				}
			}
			wire.Show(t, e.Delta.Text("text"))
		case "message_delta":
			maps.Copy(message, e.Delta)
		case "message_stop":
			content := []wire.Object{}
			for _, index := range slices.Sorted(maps.Keys(blocks)) {
				content = append(content, blocks[index].whole())
			}
			message["content"] = wire.Encode(content)
			message["usage"] = usage.JSON()
			return message.JSON(), nil
		}
		maps.DeleteFunc(e.Usage, func(_ string, count json.RawMessage) bool { return string(count) == "null" })
		maps.Copy(usage, e.Usage)
	}
	return nil, events.Cut()
}

func (b block) whole() wire.Object {
	for name, text := range b.pieces {
		switch {
		case name != inputPieces:
			b.start.SetText(name, b.start.Text(name)+string(text))
		case json.Valid(text):
			b.start["input"] = text
		case len(text) > 0:
			b.start.SetText("input", string(text)) // as text, it makes a broken call
		}
	}
	return b.start
}
