package notify

import (
	"errors"
	"strings"
	"testing"
)

func prefixes(prefix string) string {
	return map[string]string{"p": "http://p/1", "same": "http://p/1", "q": "urn:q"}[prefix]
}

func selects(e TopicExpression, topic Topic) bool {
	var x index
	x.add(&entry{Subscription: &Subscription{Terms: Terms{Topic: e}}})
	return len(x.match(topic.Names())) == 1
}

// The cases follow the examples of WS-Topics §8.3.
func TestWhatExpressionsSelect(t *testing.T) {
	all := strings.Fields("p:a p:a/b p:a/c p:a/b/c p:a/q:b p:z q:a a a/b")
	for expression, want := range map[string]string{
		"p:a": "p:a", "\n same:a/same:b \n": "p:a/b", "p:a/*": "p:a/b p:a/c p:a/q:b", "p:a/*/c": "p:a/b/c", "p:a/q:b": "p:a/q:b",
		"p:a//*": "p:a/b p:a/c p:a/b/c p:a/q:b", "p:a//.": "p:a p:a/b p:a/c p:a/b/c p:a/q:b", "p:a//c": "p:a/c p:a/b/c", "p:*": "p:a p:z",
		"p://*": "p:a p:a/b p:a/c p:a/b/c p:a/q:b p:z", "p://c|q:a|p:a/c": "p:a/c p:a/b/c q:a", "a/.": "a", "//*": "a a/b", "{urn:q}a": "q:a",
	} {
		e, err := ParseTopicExpression(expression, prefixes)
		var got []string
		for _, text := range all {
			if topic, _ := ParseTopic(text, prefixes); selects(e, topic) {
				got = append(got, text)
			}
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q selects %v (%v), want %s", expression, got, err, want)
		}
	}
}

func TestBadExpressions(t *testing.T) {
	for _, text := range []string{"a/*", "a//b", "a|b", "a//."} {
		if topic, err := ParseTopic(text, prefixes); !errors.Is(err, ErrTopic) {
			t.Errorf("%q gave the topic %q, %v", text, topic, err)
		}
	}
	for _, text := range []string{"", "/a", "a/", "a//", "a b", "a|", "x:a", "a/p:*", "a[1]", ".", "1a", "a/..", "{urn:a", "p:q:a", "a///b",
		strings.Repeat("a/", 40) + "a", strings.Repeat("a", 2000)} {
		if e, err := ParseTopicExpression(text, prefixes); !errors.Is(err, ErrTopic) {
			t.Errorf("%.40q gave %q, %v", text, e, err)
		}
	}
}

func FuzzTopicExpression(f *testing.F) {
	f.Add("p:a//*/q:b|//c/.", "p:a/b/q:b")
	f.Add("{urn:x}a//.//{}b", "{urn:x}a/{}b")
	f.Add("p://q:a", "p:b/q:a")
	f.Fuzz(func(t *testing.T, expression, name string) {
		e, err := ParseTopicExpression(expression, prefixes)
		if err != nil {
			return
		}
		if again, err := ParseTopicExpression(string(e), nil); again != e {
			t.Fatalf("%q is written %q, which reads as %q, %v", expression, e, again, err)
		}
		if topic, err := ParseTopic(name, prefixes); err == nil && selects(e, topic) != overlap(e.paths(), TopicExpression(topic).paths()) {
			t.Fatalf("the index and overlap disagree on %q and %q", e, topic)
		}
		var x index
		sub := &entry{Subscription: &Subscription{Terms: Terms{Topic: e}}}
		x.add(sub)
		if x.remove(sub); len(x.root.children) != 0 {
			t.Fatalf("%q stays in the index", e)
		}
	})
}
