// Package console serves the operator's pages.
//
// It reaches the gateway only through the REST API, in this process and with the token that signed in. So scopes,
// confinement and the audit log hold for it as for any client.
package console

import (
	"cmp"
	"context"
	"embed"
	"html/template"
	"net/http"
	"net/url"
	"strings"
)

const prefix = "/console/"

// policy allows no inline script or style, and nothing from another origin.
const policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

//go:embed pages static
var files embed.FS

type console struct {
	api       http.Handler
	sessions  *sessions
	templates func() map[string]*template.Template
}

// Before puts the console at / and under /console/, and leaves all else to the API.
// key returns 32 secret bytes that are the same on every node.
func Before(api http.Handler, key func(context.Context) ([]byte, error)) http.Handler {
	c := &console{api: api, sessions: &sessions{fetchKey: key}, templates: templatesOnce()}
	mux := http.NewServeMux()
	for pattern, page := range map[string]func(*visit) error{
		"GET /{$}":                                  home,
		"GET /console/search":                       search,
		"GET /console/messages":                     messages,
		"GET /console/messages/{id}":                message,
		"GET /console/messages/{id}/payloads/{n}":   c.download,
		"GET /console/messages/{id}/document":       c.download,
		"GET /console/messages/{id}/evidence":       c.download,
		"POST /console/messages/{id}/{action}":      actOnMessage,
		"GET /console/refusals":                     refusals,
		"GET /console/partners":                     partners,
		"POST /console/partners/{party}/{action}":   actOnPartner,
		"GET /console/sequences":                    sequences,
		"POST /console/sequences/{id}/{action}":     actOnSequence,
		"GET /console/subscriptions":                subscriptions,
		"POST /console/subscriptions/{id}/{action}": actOnSubscription,
		"GET /console/live":                         live,
		"GET /console/events":                       events,
		"GET /console/audit":                        audit,
		"POST /console/sign-out":                    signOut,
		prefix:                                      func(*visit) error { return errNoPage },
	} {
		mux.Handle(pattern, c.signedIn(page))
	}
	mux.HandleFunc("POST /console/sign-in", c.signIn)
	mux.Handle("GET /console/{$}", http.RedirectHandler("/", http.StatusSeeOther))
	mux.Handle("GET /console/static/{file}", http.StripPrefix(prefix, http.FileServerFS(files)))
	pages := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" && !strings.HasPrefix(r.URL.Path+"/", prefix) {
			api.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, 64<<10)
		pages.ServeHTTP(w, r)
	})
}

// download hands the request on, so that the API's headers keep a browser from rendering the content.
func (c *console) download(v *visit) error {
	r := v.r.Clone(v.ctx)
	r.URL = &url.URL{Path: "/v1/" + strings.TrimPrefix(r.URL.Path, prefix)}
	r.Header = http.Header{"Authorization": {"Bearer " + v.token}, "Referer": {cmp.Or(r.Referer(), prefix)}}
	c.api.ServeHTTP(v.w, r)
	return nil
}
