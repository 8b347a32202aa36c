package pages

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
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
func (s *Site) cookie(value string) *http.Cookie {
	return &http.Cookie{
		Name: "remit_" + s.service.Installation(), Value: value, Path: s.public.Path + "/",
		HttpOnly: true, Secure: s.public.Scheme == "https", SameSite: http.SameSiteLaxMode,
	}
}

// identify finds the visitor's session, and checks that a form came from one of its pages.
func (s *Site) identify(v *visit) error {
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
	v.viewer = viewer{Caller: by, Proof: hex.EncodeToString(mac.Sum(nil))}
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
func (s *Site) loginPage(v *visit) error {
	code := v.r.URL.Query().Get("code")
	credential, err := s.service.Invitation(v.ctx, code)
	switch {
	case errors.Is(err, refusal.ErrNotFound) && s.identify(v) == nil:
		return s.goTo(v, "/", nil)
	case code == "":
		return errSignedOut
	case errors.Is(err, refusal.ErrNotFound):
		return errSpentLink
	case err != nil:
		return err
	}
	return show(s, v, "login", frame[invitation]{Title: "Sign in", Data: invitation{code, credential}})
}

func (s *Site) signIn(v *visit) error {
	secret, expires, err := s.service.SignIn(v.ctx, v.form.Get("code"))
	if errors.Is(err, refusal.ErrNotFound) {
		return errSpentLink
	}
	if err == nil {
		cookie := s.cookie(secret)
		cookie.Expires = expires
		http.SetCookie(v.w, cookie)
	}
	return s.goTo(v, "/", err)
}

func (s *Site) signOut(v *visit) error {
	if err := s.service.SignOut(v.ctx, v.Caller, v.session); err != nil {
		return err
	}
	cookie := s.cookie("")
	cookie.MaxAge = -1
	http.SetCookie(v.w, cookie)
	return s.goTo(v, service.SignInPath, nil)
}
