package sbdh

import (
	"cmp"
	"strings"

	"example.com/msh/internal/identifier"
	"example.com/msh/internal/xmlscan"
)

const ublNamespaces = "urn:oasis:names:specification:ubl:schema:xsd:"

// Facts are what a UBL document says of its own journey. What it does not say is empty.
type Facts struct {
	Sender, Receiver               string
	DocumentType, Process          string
	SenderCountry, ReceiverCountry string
}

type ublParty struct{ id, country string }

// ublReader gathers Facts from the elements of a business document, as each ends.
type ublReader struct {
	version, customization, profile string
	supplier, customer              ublParty
}

func (u *ublReader) take(path string, f field) {
	switch path {
	case "UBLVersionID":
		u.version = f.text
	case "CustomizationID":
		u.customization = f.text
	case "ProfileID":
		u.profile = f.text
	case "AccountingSupplierParty/Party/EndpointID":
		u.supplier.id = f.scheme + ":" + f.text
	case "AccountingCustomerParty/Party/EndpointID":
		u.customer.id = f.scheme + ":" + f.text
	case "AccountingSupplierParty/Party/PostalAddress/Country/IdentificationCode":
		u.supplier.country = f.text
	case "AccountingCustomerParty/Party/PostalAddress/Country/IdentificationCode":
		u.customer.country = f.text
	}
}

func (u *ublReader) facts(root xmlscan.Name) (f Facts) {
	if !strings.HasPrefix(root.URI, ublNamespaces) {
		return f
	}
	if f.Process = u.profile; u.customization != "" {
		f.DocumentType = identifier.Parts{Syntax: root.URI + "::" + root.Local, Customization: u.customization, Version: cmp.Or(u.version, "2.1")}.String()
	}
	// Other documents have these parties too, and travel between others.
	if root.Local != "Invoice" && root.Local != "CreditNote" {
		return f
	}
	from, to := u.supplier, u.customer
	if strings.Contains(u.customization, ":selfbilling") { // the customer writes the invoice
		from, to = to, from
	}
	f.Sender, f.SenderCountry, f.Receiver, f.ReceiverCountry = from.id, from.country, to.id, to.country
	return f
}
