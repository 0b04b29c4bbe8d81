package ebms

import (
	"github.com/beevik/etree"

	"example.com/msh/internal/soap"
	"example.com/msh/signals"
)

// Write adds an eb:Messaging header to env and returns it. user may be nil; if not, it must pass Validate.
func Write(env *soap.Envelope, user *UserMessage, signalMessages ...*signals.Signal) *etree.Element {
	messaging := env.Header.CreateElement("eb:Messaging")
	messaging.CreateAttr("xmlns:eb", Namespace)
	env.SetMustUnderstand(messaging)
	for _, signal := range signalMessages { // the schema puts signals first
		el := signal.Element()
		el.RemoveAttr("xmlns:eb")
		messaging.AddChild(el)
	}
	if user != nil {
		user.write(messaging.CreateElement("eb:UserMessage"))
	}
	return messaging
}

func (u *UserMessage) write(el *etree.Element) {
	soap.AddAttr(el, "mpc", u.MPC)
	info := el.CreateElement("eb:MessageInfo")
	soap.AddText(info, "eb:Timestamp", soap.FormatTime(u.Timestamp))
	soap.AddText(info, "eb:MessageId", u.MessageID)
	if u.RefToMessageID != "" {
		soap.AddText(info, "eb:RefToMessageId", u.RefToMessageID)
	}

	parties := el.CreateElement("eb:PartyInfo")
	u.From.write(parties.CreateElement("eb:From"))
	u.To.write(parties.CreateElement("eb:To"))

	collaboration := el.CreateElement("eb:CollaborationInfo")
	if u.Agreement.Value != "" {
		agreement := soap.AddText(collaboration, "eb:AgreementRef", u.Agreement.Value)
		soap.AddAttr(agreement, "type", u.Agreement.Type)
		soap.AddAttr(agreement, "pmode", u.Agreement.PMode)
	}
	soap.AddAttr(soap.AddText(collaboration, "eb:Service", u.Service.Value), "type", u.Service.Type)
	soap.AddText(collaboration, "eb:Action", u.Action)
	soap.AddText(collaboration, "eb:ConversationId", u.ConversationID)

	writeProperties(el, "eb:MessageProperties", u.Properties)
	if len(u.Parts) == 0 {
		return
	}
	payloads := el.CreateElement("eb:PayloadInfo")
	for _, p := range u.Parts {
		part := payloads.CreateElement("eb:PartInfo")
		soap.AddAttr(part, "href", p.Href)
		writeProperties(part, "eb:PartProperties", p.Properties)
	}
}

func (p Party) write(el *etree.Element) {
	for _, id := range p.IDs {
		soap.AddAttr(soap.AddText(el, "eb:PartyId", id.ID), "type", id.Type)
	}
	soap.AddText(el, "eb:Role", p.Role)
}

func writeProperties(parent *etree.Element, tag string, properties []Property) {
	if len(properties) == 0 {
		return
	}
	list := parent.CreateElement(tag)
	for _, p := range properties {
		el := soap.AddText(list, "eb:Property", p.Value)
		el.CreateAttr("name", p.Name)
		soap.AddAttr(el, "type", p.Type)
	}
}
