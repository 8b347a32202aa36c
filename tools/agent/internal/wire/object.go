package wire

import "encoding/json"

// An Object is a piece of a reply. It keeps every member, known or not, so that it can be sent back whole.
type Object map[string]json.RawMessage

// ObjectOf returns the object that some JSON spells, or else nil.
func ObjectOf(data []byte) (o Object) {
	_ = json.Unmarshal(data, &o) // anything else is no object
	return o
}

// Encode encodes a piece of a request. Any raw JSON in it must be valid.
func Encode[Piece any](piece Piece) json.RawMessage {
	encoded, _ := json.Marshal(piece) // only broken raw JSON could fail
	return encoded
}

// Text returns a member that is a string, or else nothing.
func (o Object) Text(name string) (text string) {
	_ = json.Unmarshal(o[name], &text) // anything else is no text
	return text
}

// Has reports whether a member is there, and is neither null nor an empty string.
func (o Object) Has(name string) bool {
	value := string(o[name])
	return value != "" && value != "null" && value != `""`
}

// Count returns a member that is a number, or else zero. Some servers give a count a fraction, or quote it.
func (o Object) Count(name string) int {
	var number json.Number
	_ = json.Unmarshal(o[name], &number) // anything else counts nothing
	count, _ := number.Float64()
	return int(count)
}

// Object returns a member that is an object, or else nil.
func (o Object) Object(name string) Object { return ObjectOf(o[name]) }

// List returns a member that is a list, or else nil. An item that is no object is nil.
func (o Object) List(name string) (items []Object) {
	_ = json.Unmarshal(o[name], &items) // anything else is no list
	return items
}

// SetText makes a member a string.
func (o Object) SetText(name, text string) { o[name], _ = json.Marshal(text) } // a string always encodes

// JSON encodes the object.
func (o Object) JSON() json.RawMessage { return Encode(o) }

// Prose returns a member that is a string, or the text of one that is a list of parts.
func (o Object) Prose(name string) string {
	text := o.Text(name)
	for _, part := range o.List(name) {
		if part.Text("type") == "text" || part.Text("type") == "output_text" {
			text += part.Text("text")
		}
	}
	return text
}

// Pieces collects the members of an object that a stream sends a little at a time.
type Pieces map[string][]byte

// Add adds text to a member.
func (p Pieces) Add(name, text string) { p[name] = append(p[name], text...) }

// Fill gives an object the collected members.
func (p Pieces) Fill(o Object) {
	for name, text := range p {
		o.SetText(name, string(text))
	}
}
