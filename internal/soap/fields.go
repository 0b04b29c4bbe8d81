package soap

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/beevik/etree"
)

// FieldError says which element of a header is at fault.
type FieldError struct {
	Field   string // a path of local names, as in "UserMessage/PartyInfo/From"
	Problem string
}

func (e *FieldError) Error() string { return e.Field + " " + e.Problem }

// Fields reads children that may occur once, and keeps the first fault, so a header reads as a list of assignments.
// A nil parent has no children and causes no further fault.
type Fields struct {
	Namespace string
	Top       *etree.Element // where the paths in errors start
	Err       *FieldError
}

// Fail records a fault of the child local of parent, unless there is an earlier one.
func (f *Fields) Fail(parent *etree.Element, local, problem string) {
	if f.Err != nil || parent == nil {
		return
	}
	path := []string{local}
	for el := parent; el != nil && el != f.Top.Parent(); el = el.Parent() {
		path = append(path, el.Tag)
	}
	slices.Reverse(path)
	f.Err = &FieldError{Field: strings.Join(path, "/"), Problem: problem}
}

// Optional returns a child or nil. A second one is a fault, since two readers might each take another.
func (f *Fields) Optional(parent *etree.Element, local string) *etree.Element {
	children := Children(parent, f.Namespace, local)
	if len(children) == 0 {
		return nil
	}
	if len(children) > 1 {
		f.Fail(parent, local, "occurs more than once")
	}
	return children[0]
}

// Required is Optional for a child whose absence is a fault.
func (f *Fields) Required(parent *etree.Element, local string) *etree.Element {
	child := f.Optional(parent, local)
	if child == nil {
		f.Fail(parent, local, "is missing")
	}
	return child
}

// Time reads a required child with ParseTime.
func (f *Fields) Time(parent *etree.Element, local string) time.Time {
	t, err := ParseTime(Text(f.Required(parent, local)))
	if err != nil {
		f.Fail(parent, local, "is "+err.Error())
	}
	return t
}

// ParseTime reads an xsd:dateTime. Without a zone it is UTC, which ebMS3 §5.2.2.1 allows.
func ParseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, errors.New("not a date and time like 2006-01-02T15:04:05Z")
}

// FormatTime writes an xsd:dateTime in UTC, to the millisecond (WS-I Basic Security Profile R3220).
func FormatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
