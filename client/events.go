package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Event is a publication.
type Event struct {
	ID      string    `json:"id" doc:"The same for every consumer and every repeat."`
	Topic   string    `json:"topic,omitempty"`
	Time    time.Time `json:"time"`
	Action  string    `json:"action,omitempty"`
	Message string    `json:"message,omitempty" doc:"For the gateway's own publications, the id of the message."`
	XML     string    `json:"xml" doc:"The published element."`
}

// Published tells that an event is stored.
type Published struct {
	ID string `json:"id"`
}

// PublishOptions are what a publisher may add to a document.
type PublishOptions struct {
	Action string // a URI, which SOAP consumers get as wsa:Action and webhooks as type
}

// Publish publishes an XML document on a topic.
func (c *Client) Publish(ctx context.Context, topic string, document io.Reader, opts PublishOptions) (*Published, error) {
	target := "/v1/topics/" + url.PathEscape(topic) + query{"action": opts.Action}.String()
	answer, err := c.open(ctx, http.MethodPost, target, http.Header{"Content-Type": {"application/xml"}}, document)
	if err != nil {
		return nil, err
	}
	out := &Published{}
	return out, decode(answer, out)
}

// Current returns the last publication on a topic.
func (c *Client) Current(ctx context.Context, topic string) (*Event, error) {
	return fetch[Event](ctx, c, http.MethodGet, "/v1/topics/"+url.PathEscape(topic), nil)
}

// Stream is a live view of publications. What is published while none is open is missed: to miss nothing, use a box.
type Stream struct {
	body  io.Closer
	lines *bufio.Reader
}

// Watch opens a Stream of what is published from its return until ctx ends. The caller must Close it.
func (c *Client) Watch(ctx context.Context, f Filter) (*Stream, error) {
	var bindings []string
	for prefix, uri := range f.Namespaces {
		bindings = append(bindings, prefix+"="+uri)
	}
	q := query{"topic": f.Topic, "xpath": f.XPath, "namespaces": strings.Join(bindings, " ")}
	body, err := c.open(ctx, http.MethodGet, "/v1/events"+q.String(), http.Header{"Accept": {"text/event-stream"}}, nil)
	if err != nil {
		return nil, err
	}
	return &Stream{body, bufio.NewReader(body)}, nil
}

// Next waits for an event. If the gateway ends the stream, the error is a *Problem that says why.
func (s *Stream) Next() (*Event, error) {
	for ended := false; ; {
		line, err := s.lines.ReadBytes('\n')
		if err != nil {
			return nil, fmt.Errorf("the stream of events broke off: %w", err)
		}
		data, ok := bytes.CutPrefix(line, []byte("data: "))
		switch {
		case !ok:
			ended = ended || string(bytes.TrimSpace(line)) == "event: end"
		case ended:
			p := &Problem{}
			if err := json.Unmarshal(data, p); err != nil {
				return nil, err
			}
			return nil, p
		default:
			e := &Event{}
			return e, json.Unmarshal(data, e)
		}
	}
}

// Close ends the stream.
func (s *Stream) Close() error { return s.body.Close() }
