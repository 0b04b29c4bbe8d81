package notify

import (
	"fmt"
	"slices"
	"strings"
)

// Caller is the token behind a call. Checking its scopes is up to whoever authenticated it.
type Caller struct {
	ID      string   `json:"-"`                 // owns the subscriptions and boxes that it makes
	Admin   bool     `json:"-"`                 // may also manage those of others, unless it is confined
	Parties []string `json:"parties,omitempty"` // if set, it sees no publication that is about other parties only
	Topics  []string `json:"topics,omitempty"`  // if set, it is confined to what these topic expressions select
}

// owner is whose things c may touch; empty for everyone's.
func (c Caller) owner() string {
	if c.Admin && len(c.Parties)+len(c.Topics) == 0 {
		return ""
	}
	return c.id()
}

// id is never empty, so that a Caller without an ID is not taken for an administrator.
func (c Caller) id() string {
	if c.ID == "" {
		return "-"
	}
	return c.ID
}

func (c Caller) owns(owner string) bool { return c.owner() == "" || c.owner() == owner }

func (c Caller) seesParties(parties []string) bool {
	return len(c.Parties) == 0 || len(parties) == 0 ||
		slices.ContainsFunc(parties, func(p string) bool { return slices.Contains(c.Parties, p) })
}

func (c Caller) topicPaths() (paths []path) {
	for _, text := range c.Topics {
		paths = append(paths, TopicExpression(text).paths()...)
	}
	return paths
}

// Covers reports whether every topic that e selects is one of the caller's. In doubt it says no.
func (c Caller) Covers(e TopicExpression) bool {
	own := c.topicPaths()
	return len(c.Topics) == 0 || e != "" && !slices.ContainsFunc(e.paths(), func(p path) bool {
		return !slices.ContainsFunc(own, func(o path) bool { return o.namespace == p.namespace && stepsCover(o.steps, p.steps) })
	})
}

// stepsCover matches the steps of b, wildcards too, against a. Only // covers //.
func stepsCover(a, b []Name) bool {
	var reached [maxSteps + 2][maxSteps + 2]bool
	reached[0][0] = true
	for i := range a {
		for j := 0; j <= len(b); j++ {
			switch {
			case !reached[i][j]:
			case a[i].Local == anyDepth:
				reached[i+1][j], reached[i][j+1] = true, true
			case j < len(b) && b[j].Local != anyDepth && (a[i].Local == anyName || a[i] == b[j]):
				reached[i+1][j+1] = true
			}
		}
	}
	return reached[len(a)][len(b)]
}

// checkTopics refuses an expression that selects none of the caller's topics.
func (c Caller) checkTopics(e TopicExpression) error {
	if len(c.Topics) > 0 && !overlap(c.topicPaths(), e.paths()) {
		return fmt.Errorf("%w: this token is confined to the topics %s", ErrForbidden, strings.Join(c.Topics, ", "))
	}
	return nil
}
