package ws_test

import (
	"strings"
	"testing"

	"example.com/msh/internal/soap"
	"example.com/msh/notify"
)

// eventing is a version of WS-Eventing with one of WS-Addressing, by their prefixes.
type eventing struct{ e, a string }

var eventings = []eventing{{"e04", "a04"}, {"e04", "a"}, {"e11", "a"}}

// write puts in the prefixes for E and A.
func (v eventing) write(markup string) string {
	return strings.NewReplacer("<E:", "<"+v.e+":", "</E:", "</"+v.e+":", "<A:", "<"+v.a+":", "</A:", "</"+v.a+":").Replace(markup)
}

func (v eventing) choose(v2004, v2011 string) string {
	if v.e == "e04" {
		return v2004
	}
	return v2011
}

func (v eventing) subscribe(endTo, notifyTo, rest string) string {
	if endTo != "" {
		endTo = `<E:EndTo><A:Address>` + endTo + `</A:Address><A:ReferenceParameters><o:key>end</o:key></A:ReferenceParameters></E:EndTo>`
	}
	return v.write(`<E:Subscribe>` + endTo + `<E:Delivery><E:NotifyTo><A:Address>` + notifyTo +
		`</A:Address><A:ReferenceParameters><o:key>notify</o:key></A:ReferenceParameters></E:NotifyTo></E:Delivery>` + rest + `</E:Subscribe>`)
}

func TestEventingLifecycle(t *testing.T) {
	inBothVersions(t, notify.Options{}, func(t *testing.T, r rig) {
		for _, v := range eventings {
			topic, namespace, granted := v.e+v.a, v.choose(wse04, wse11), "Body/*/"+v.choose("Expires", "GrantedExpires")
			filter := `<E:Filter>` + v.choose("s:Body/o:order/o:total", "/o:order/o:total") + ` > 100</E:Filter>`
			m := r.do("/broker/topics/"+topic, v.subscribe("", "CONSUMER/"+topic, `<E:Expires>PT1H</E:Expires>`+filter)).
				has(granted, "PT1H", "Header/Action", namespace+"/SubscribeResponse")
			manager := m.address()

			r.publishOrder("other", 500)
			r.publishOrder(topic, 100)
			r.do("/broker/topics/"+topic, `<e11:Notify actionURI="urn:shop:sold">`+order(101)+`</e11:Notify>`).is("202")
			got := r.next("/"+topic).has("Body/order/total", "101", "Header/key", "notify", "Header/Action", "urn:shop:sold")
			want := map[string]soap.WSA{"a": soap.WSA10, "a04": soap.WSA04}[v.a]
			if soap.AddressingOf(got.all("Header/To")[0]) != want || soap.AddressingOf(m.all("Header/Action")[0]) != want {
				t.Errorf("%v: another version of WS-Addressing\n%s\n%s", v, m.raw, got.raw)
			}

			r.do(manager, v.write(`<E:Renew><E:Expires>2999-01-01T00:00:00Z</E:Expires></E:Renew>`)).has(granted, "2999-01-01T00:00:00.000Z")
			r.do(manager, v.write(`<E:Renew><E:Expires>P1D</E:Expires></E:Renew>`)).has(granted, "P1D")
			if left := r.do(manager, v.write(`<E:GetStatus/>`)).text(granted); left < "PT86300S" || left > "PT86400S" {
				t.Errorf("%s is left of a day", left)
			}
			r.do(manager, v.write(`<E:Renew/>`)).has(granted, v.choose("", "PT0S"))
			r.call(manager, v.write(`<E:Renew><E:Expires>PT0S</E:Expires></E:Renew>`)).is(v.choose("InvalidExpirationTime", "RenewResponse"))
			if v.e == "e04" {
				r.do("/broker", `<e04:GetStatus/>`, `<e04:Identifier s:mustUnderstand="1">`+m.text("Body//Identifier")+`</e04:Identifier>`).is("GetStatusResponse")
			}
			r.as("bob").call(manager, v.write(`<E:GetStatus/>`)).is(v.choose("DestinationUnreachable", "UnknownSubscription"))
			r.do(manager, v.write(`<E:Unsubscribe/>`)).is(v.choose("200", "UnsubscribeResponse")).has("Header/Action", namespace+"/UnsubscribeResponse")
			r.call(manager, v.write(`<E:GetStatus/>`)).is(v.choose("DestinationUnreachable", "UnknownSubscription"))
			r.call(manager, v.write(`<E:Renew/>`)).is(v.choose("UnableToRenew", "UnknownSubscription"))
		}
	})
}

func TestEventingFiltersAndWrapping(t *testing.T) {
	inBothVersions(t, notify.Options{}, func(t *testing.T, r rig) {
		v := eventings[2]
		r.do("/broker", v.subscribe("", "CONSUMER/wrapped", `<E:Format Name="`+wse11+`/DeliveryFormats/Wrap"/>`+inDialect("E:Filter", "Full", "orders/*")))
		r.do("/broker", eventings[0].subscribe("", "CONSUMER/both", `<E:Filter Dialect="http://docs.oasis-open.org/wsn">`+
			inDialect("n:TopicExpression", "Concrete", "orders/new")+content("o:total = 3")+`</E:Filter>`))
		r.do("/broker", eventings[0].subscribe("", "CONSUMER/header", `<E:Filter>s:Header/a04:Action = "urn:msh:1:Event" and //o:total = 2</E:Filter>`))
		r.publishOrder("orders", 3)
		r.publishOrder("orders/new", 2)
		r.publishOrder("orders/new", 3)
		m := r.next("/wrapped").has("Body/Notify/order/total", "2", "Header/Action", wse11+"/WrappedSinkPortType/NotifyEvent")
		if action := soap.PlainAttr(m.all("Body/Notify")[0], "actionURI"); action != notify.DefaultAction {
			t.Errorf("actionURI is %q", action)
		}
		r.next("/both").has("Body/order/total", "3", "Header/Topic", "orders/new")
		r.next("/header").has("Body/order/total", "2")
	})
}

func TestSubscriptionEnd(t *testing.T) {
	inBothVersions(t, notify.Options{Backlog: 2}, func(_ *testing.T, r rig) {
		box := r.do("/broker", `<n:CreatePullPoint/>`).address()
		r.do("/broker", eventings[2].subscribe(box, "CONSUMER/dead", ""))
		var managers []string
		for _, v := range eventings {
			managers = append(managers, r.do("/broker", v.subscribe("CONSUMER/"+v.e+v.a, "CONSUMER/dead", "")).address())
		}
		for total := range 3 {
			r.publishOrder("orders", total)
		}
		for i, v := range eventings {
			r.next("/"+v.e+v.a).has("Header/key", "end", "Header/Action", v.choose(wse04, wse11)+"/SubscriptionEnd",
				"Body/*/Status", v.choose(wse04, wse11)+"/DeliveryFailure", "Body/*/Reason", "backlog_full; notifications never sent: 3",
				"Body/*/SubscriptionManager/Address", v.choose(managers[i], ""))
		}
		r.until(func() bool {
			return r.do(box, `<m:takeMessages/>`).text("Body//SubscriptionEnd/Status") == wse11+"/DeliveryFailure"
		})
	})
}

func TestEventingFaults(t *testing.T) {
	inBothVersions(t, notify.Options{}, func(_ *testing.T, r rig) {
		const c = "CONSUMER/c"
		for _, v := range eventings {
			for request, want := range map[string][2]string{
				v.subscribe("", c, `<E:Filter Dialect="urn:sql">1</E:Filter>`):      {"FilteringRequestedUnavailable", "FilteringRequestedUnavailable"},
				v.subscribe("", c, `<E:Filter>a[</E:Filter>`):                       {"InvalidMessage", "CannotProcessFilter"},
				v.subscribe("", c, `<E:Filter/>`):                                   {"InvalidMessage", "CannotProcessFilter"},
				v.subscribe("", c, inDialect("E:Filter", "Simple", "a/b")):          {"InvalidMessage", "CannotProcessFilter"},
				v.subscribe("", c, `<E:Expires>259200000</E:Expires>`):              {"InvalidExpirationTime", "UnsupportedExpirationValue"},
				v.subscribe("", c, `<E:Expires>0001-01-01T00:00:00Z</E:Expires>`):   {"InvalidExpirationTime", "UnsupportedExpirationValue"},
				v.subscribe("", c, `<E:Format Name="urn:zip"/>`):                    {"InvalidMessage", "DeliveryFormatRequestedUnavailable"},
				v.subscribe("", "http://127.0.0.2/outside", ""):                     {"InvalidMessage", "UnusableEPR"},
				v.subscribe("http://127.0.0.2/outside", c, ""):                      {"InvalidMessage", "UnusableEPR"},
				v.write(`<E:Subscribe><E:Delivery/></E:Subscribe>`):                 {"InvalidMessage", "NoDeliveryMechanismEstablished"},
				v.write(`<E:Subscribe><E:Delivery Mode="urn:pull"/></E:Subscribe>`): {"DeliveryModeRequestedUnavailable", "NoDeliveryMechanismEstablished"},
				v.write(`<E:Subscribe/>`):                                           {"InvalidMessage", "Sender"},
			} {
				r.call("/broker", request).is(v.choose(want[0], want[1]))
			}
		}
	})
}
