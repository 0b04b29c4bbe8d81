package signals

import (
	"cmp"
	"strings"

	"github.com/beevik/etree"

	"example.com/msh/internal/soap"
)

// Error is an eb:Error (ebMS3 §6.2). In one that was parsed, every field is the partner's own text.
type Error struct {
	Code                Code
	Severity            Severity // if empty, the code's usual one is written
	Category            string   // such as Content or Processing
	Origin              string   // the module that raised it: ebMS, security or reliability
	ShortDescription    string   // the code's name
	RefToMessageInError string   // the MessageId of the message in error
	Description         string
	Detail              string // eb:ErrorDetail
}

// NewError fills in an Error from the catalogue. refToMessageInError is empty if the message could not be read.
// In it and in detail, characters that XML cannot carry become U+FFFD.
func NewError(code Code, refToMessageInError, detail string) Error {
	return Error{
		Code:                code,
		Severity:            code.severity(),
		Category:            catalogue[code].category,
		Origin:              code.origin(),
		ShortDescription:    catalogue[code].short,
		RefToMessageInError: soap.SafeText(refToMessageInError),
		Detail:              soap.SafeText(detail),
	}
}

// IsWarning reports whether the message in error may still be processed. Any other severity counts as a failure.
func (e Error) IsWarning() bool { return e.Severity == Warning }

// String gives the code, its name and the explanations.
func (e Error) String() string {
	text := strings.TrimSpace(string(e.Code) + " " + cmp.Or(e.ShortDescription, catalogue[e.Code].short))
	if e.Description != "" && e.Description != e.Detail {
		text += ": " + e.Description
	}
	if e.Detail != "" {
		text += ": " + e.Detail
	}
	return text
}

func parseError(el *etree.Element) Error {
	code := Code(soap.PlainAttr(el, "errorCode"))
	return Error{
		Code:                code,
		Severity:            cmp.Or(Severity(strings.ToLower(soap.PlainAttr(el, "severity"))), code.severity()),
		Category:            soap.PlainAttr(el, "category"),
		Origin:              soap.PlainAttr(el, "origin"),
		ShortDescription:    soap.PlainAttr(el, "shortDescription"),
		RefToMessageInError: soap.PlainAttr(el, "refToMessageInError"),
		Description:         soap.Text(soap.Child(el, Namespace, "Description")),
		Detail:              soap.Text(soap.Child(el, Namespace, "ErrorDetail")),
	}
}

func (e Error) write(el *etree.Element) {
	el.CreateAttr("errorCode", string(e.Code))
	el.CreateAttr("severity", string(cmp.Or(e.Severity, e.Code.severity())))
	soap.AddAttr(el, "category", e.Category)
	soap.AddAttr(el, "origin", e.Origin)
	soap.AddAttr(el, "shortDescription", e.ShortDescription)
	soap.AddAttr(el, "refToMessageInError", e.RefToMessageInError)
	if e.Description != "" {
		soap.AddText(el, "eb:Description", e.Description).CreateAttr("xml:lang", "en")
	}
	if e.Detail != "" {
		soap.AddText(el, "eb:ErrorDetail", e.Detail)
	}
}
