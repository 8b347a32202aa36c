package pages

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/shellword"
	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/server/internal/service"
)

var (
	errSignedOut   = reply.Refuse(http.StatusUnauthorized, "This browser is not signed in.")
	errSpentLink   = reply.Refuse(http.StatusUnauthorized, "That link has been used, or has expired.")
	errForeignForm = reply.Refuse(http.StatusForbidden,
		"the form did not come from one of this session's pages, so nothing was done; reload the page and try again")
)

// cookie is named for the installation, because browsers share cookies among a host's ports.
// It is Lax, so that the link in a notification opens signed in.
func (s *Pages) cookie(value string) *http.Cookie {
	return &http.Cookie{
		Name: "remit_" + s.service.Installation(), Value: value, Path: s.public.Path + "/",
		HttpOnly: true, Secure: s.public.Scheme == "https", SameSite: http.SameSiteLaxMode,
	}
}

// identify finds the visitor's session, and checks that a form came from one of its pages.
func (s *Pages) identify(v *visit) error {
	cookie, err := v.r.Cookie(s.cookie("").Name)
	if err != nil {
		return errSignedOut
	}
	by, err := s.service.SessionHolder(v.ctx, cookie.Value)
	if errors.Is(err, refusal.ErrNotFound) {
		return errSignedOut
	}
	if err != nil {
		return err
	}
	mac := hmac.New(sha256.New, []byte(cookie.Value))
	mac.Write([]byte("form"))
	v.Caller, v.Proof = by, hex.EncodeToString(mac.Sum(nil))
	v.session = cookie.Value
	if v.r.Method == http.MethodPost && !hmac.Equal([]byte(v.form.Get("proof")), []byte(v.Proof)) {
		return errForeignForm
	}
	return nil
}

type invitation struct {
	Code string
	resource.Credential
}

// loginPage only offers to sign in, so that a chat's preview of the link does not use it up.
func (s *Pages) loginPage(v *visit) error {
	code := v.r.URL.Query().Get("code")
	credential, err := s.service.Invitation(v.ctx, code)
	switch {
	case errors.Is(err, refusal.ErrNotFound) && s.identify(v) == nil:
		return s.goOn(v)
	case code == "":
		return errSignedOut
	case errors.Is(err, refusal.ErrNotFound):
		return errSpentLink
	case err != nil:
		return err
	}
	return show(s, v, "login", frame[invitation]{Title: "Sign in", Data: invitation{code, credential}})
}

func (s *Pages) signIn(v *visit) error {
	secret, expires, err := s.service.SignIn(v.ctx, v.form.Get("code"))
	if errors.Is(err, refusal.ErrNotFound) {
		return errSpentLink
	}
	if err != nil {
		return err
	}
	cookie := s.cookie(secret)
	cookie.Expires = expires
	http.SetCookie(v.w, cookie)
	return s.goOn(v)
}

// nextLife is how long a browser remembers the page that it could not open.
const nextLife = time.Hour

// nextCookie holds the page to open after signing in. A sign-in link comes from elsewhere, and cannot carry it.
func (s *Pages) nextCookie(page string) *http.Cookie {
	cookie := s.cookie(url.QueryEscape(page))
	cookie.Name += "_next"
	cookie.MaxAge = int(nextLife.Seconds())
	return cookie
}

// goOn sends a browser that has signed in to the page that it wanted, or else to the inbox.
func (s *Pages) goOn(v *visit) error {
	next, spent := "/", s.nextCookie("")
	if cookie, err := v.r.Cookie(spent.Name); err == nil {
		if page, err := url.QueryUnescape(cookie.Value); err == nil && returnable.MatchString(page) {
			next = page
		}
		spent.MaxAge = -1
		http.SetCookie(v.w, spent)
	}
	return s.goTo(v, next, nil)
}

// returnable matches the pages that are worth returning to. No address on another site is among them.
var returnable = regexp.MustCompile(`^/(asks|jobs|routines|workers|audit)([/?][^\\#]*)?$`)

// A signInAdvice tells a visitor with no session what has not happened, and how to get one.
type signInAdvice struct {
	// Lost names what the visitor has just sent in vain.
	Lost    string
	Command string
}

func (s *Pages) signedOut(v *visit) error {
	page := v.page()
	// A page that only looks for changes must not displace the one that the visitor has opened since.
	if returnable.MatchString(page) && v.r.Header.Get("Remit-Refresh") == "" {
		http.SetCookie(v.w, s.nextCookie(page))
	}
	advice := signInAdvice{Command: "remit login --name YOUR_NAME --data " + shellword.Quote(s.service.DataFolder())}
	switch {
	case v.form.Has("answer"):
		advice.Lost = "Your answer was not recorded"
	case v.form.Has("proof"):
		advice.Lost = "Nothing was done"
	}
	return show(s, v, "signed-out", frame[signInAdvice]{Title: "Sign in", Data: advice})
}

func (s *Pages) signOut(v *visit) error {
	err := s.identify(v)
	if err == nil {
		err = s.service.SignOut(v.ctx, v.Caller, v.session)
	}
	if err != nil && !errors.Is(err, errSignedOut) {
		return err
	}
	cookie := s.cookie("")
	cookie.MaxAge = -1
	http.SetCookie(v.w, cookie)
	return s.goTo(v, service.SignInPath, nil)
}
