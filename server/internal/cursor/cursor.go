// Package cursor marks a place in a listing, in a form that shows when it has been mistyped, cut
// short or taken from another listing.
package cursor

import (
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"net/http"
	"strings"

	"github.com/remit-run/remit/server/internal/reply"
)

// A Listing is the name of a list that comes in pages.
type Listing string

// After returns the cursor of the page that follows the item with a key.
// Its checksum is for mistakes, and keeps nothing secret.
func (l Listing) After(key string) string {
	return fmt.Sprintf("%s.%08x",
		base64.RawURLEncoding.EncodeToString([]byte(key)), crc32.ChecksumIEEE([]byte(string(l)+" "+key)))
}

// Key returns the key that After made a cursor from, or a *reply.Problem.
// No cursor gives an empty key, for the first page.
func (l Listing) Key(cursor string) (string, error) {
	if cursor == "" {
		return "", nil
	}
	encoded, _, _ := strings.Cut(cursor, ".")
	key, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || l.After(string(key)) != cursor {
		return "", reply.Refuse(http.StatusUnprocessableEntity,
			"the cursor %.80q is not one of this listing's; pass on that of the page before unchanged, "+
				"or give none for the first page", cursor)
	}
	return string(key), nil
}
