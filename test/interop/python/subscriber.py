"""zeep as a client of the broker, driven by the standards' WSDLs.

Reads one JSON request from the first line of standard input, plays a subscription's life, and
prints what it saw as one JSON line; zeep_test.go documents the fields. zeep writes every request
and parses every answer and wrapped notification, strictly, by the schemas.
"""

import json
import sys
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from queue import Queue
from typing import Any

import zeep
from lxml import etree
from requests import Session
from zeep.exceptions import Fault

WSDL = "http://schemas.xmlsoap.org/wsdl/"
WSNT = "http://docs.oasis-open.org/wsn/b-2"
SIMPLE = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Simple"
XPATH = "http://www.w3.org/TR/1999/REC-xpath-19991116"
WSE = {
    "200408": "http://schemas.xmlsoap.org/ws/2004/08/eventing",
    "201103": "http://www.w3.org/2011/03/ws-evt",
}
BINDINGS = "urn:test:bindings"
PATIENCE = 60

Seen = dict[str, str]


class Offline(zeep.Transport):
    """Loads schemas from the corpus by its catalog, and never from the hosts that they name."""

    def __init__(self, schemas: Path, token: str) -> None:
        session = Session()
        session.auth = ("zeep", token)
        super().__init__(session=session, operation_timeout=PATIENCE)  # type: ignore[no-untyped-call]
        catalog = etree.parse(schemas / "catalog.xml").iterfind("{*}system")
        self.files = {e.get("systemId"): schemas / e.get("uri") for e in catalog}
        self.token = token
        self.made: dict[str, bytes] = {}

    def load(self, url: str) -> bytes:
        return self.made.get(url) or self.files.get(url, Path(url)).read_bytes()


class Consumer:
    """An HTTP 1.0 server that keeps the envelopes that it is sent."""

    def __init__(self) -> None:
        received: Queue[bytes] = Queue()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                received.put(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(202)
                self.end_headers()

        server = HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.received = received
        self.url = f"http://127.0.0.1:{server.server_port}/"

    def next(self) -> etree._Element:
        return etree.fromstring(self.received.get(timeout=PATIENCE))


def order(total: int) -> etree._Element:
    return etree.fromstring(f"<order><total>{total}</total></order>")


def with_text(tag: str, dialect: str, text: str) -> etree._Element:
    """Builds an element of mixed content, whose text zeep cannot write."""
    element = etree.Element(tag, Dialect=dialect)
    element.text = text
    return element


def fault_of(operation: Any, **arguments: object) -> str:  # noqa: ANN401
    try:
        operation(**arguments)
    except Fault as fault:
        if fault.subcodes:
            return str(fault.subcodes[0].localname)
        if fault.detail is not None:
            return str(etree.QName(fault.detail[0]).localname)
        return str(fault.code).partition(":")[2]
    return "no fault"


def parse(client: zeep.Client, binding: str, operation: str, envelope: etree._Element) -> Any:  # noqa: ANN401
    return client.wsdl.bindings[binding].get(operation).input.deserialize(envelope)


def notification(schemas: Path, transport: Offline, api: str) -> Seen:
    client = zeep.Client(str(schemas / "wsn.wsdl"), transport=transport)
    cxf = "{http://cxf.apache.org/wsn/jaxws}"
    broker = client.create_service(cxf + "NotificationBrokerSoap", api + "/broker")
    consumer, seen = Consumer(), {}

    def subscribe(address: str) -> Any:  # noqa: ANN401
        filters = [
            with_text(f"{{{WSNT}}}TopicExpression", SIMPLE, "orders"),
            with_text(f"{{{WSNT}}}MessageContent", XPATH, "total > 100"),
        ]
        return broker.Subscribe(
            ConsumerReference={"Address": address},
            Filter={"_value_1": filters},
            InitialTerminationTime="PT1H",
        )

    def publish(*totals: int) -> None:
        to = client.create_service(cxf + "NotificationConsumerSoap", api + "/broker/topics/orders")
        to.Notify(NotificationMessage=[{"Message": {"_value_1": order(n)}} for n in totals])

    def receive() -> str:
        notify = parse(client, cxf + "NotificationConsumerSoap", "Notify", consumer.next())
        return str(notify.NotificationMessage[0].Message._value_1.findtext("total"))

    made = subscribe(consumer.url)
    seen["subscribed"] = str(round((made.TerminationTime - made.CurrentTime) / timedelta(hours=1)))
    address = made.SubscriptionReference.Address._value_1
    manager = client.create_service(cxf + "PausableSubscriptionManagerSoap", address)
    renewed = manager.Renew(TerminationTime="PT2H")
    seen["renewed"] = str(
        round((renewed.TerminationTime - renewed.CurrentTime) / timedelta(hours=1))
    )
    publish(100, 101)
    seen["received"] = receive()
    manager.PauseSubscription()
    publish(102)
    manager.ResumeSubscription()
    seen["resumed"] = receive()
    manager.Unsubscribe()
    seen["afterwards"] = fault_of(manager.Renew, TerminationTime="PT1H")

    factory = client.create_service(cxf + "CreatePullPointSoap", api + "/broker")
    address = factory.CreatePullPoint().PullPoint.Address._value_1
    point = client.create_service(cxf + "PullPointSoap", address)
    point.Notify(NotificationMessage=[{"Message": {"_value_1": order(103)}}])
    pulled = point.GetMessages(MaximumNumber=5).NotificationMessage
    seen["pulled"] = " ".join(m.Message._value_1.findtext("total") for m in pulled)
    point.DestroyPullPoint()

    registration = broker.RegisterPublisher(Demand=False).PublisherRegistrationReference
    address = registration.Address._value_1
    client.create_service(cxf + "PublisherRegistrationManagerSoap", address).DestroyRegistration()
    return seen


def bind(abstract: Path, soap: str) -> bytes:
    """Writes a document/literal binding for each port type, since WS-Eventing's WSDLs have none."""
    root = etree.parse(abstract).getroot()
    namespace = root.get("targetNamespace")
    bindings = ""
    for port in root.iterfind(f"{{{WSDL}}}portType"):
        operations = ""
        for operation in port.iterfind(f"{{{WSDL}}}operation[{{{WSDL}}}input]"):
            name = operation.get("name")
            operations += (
                f'<operation name="{name}">'
                f'<s:operation soapAction="{namespace}/{name.removesuffix("Op")}"/>'
                + "".join(
                    f'<{side}><s:body use="literal"/></{side}>'
                    for side in ("input", "output")
                    if operation.find(f"{{{WSDL}}}{side}") is not None
                )
                + "</operation>"
            )
        bindings += (
            f'<binding name="{port.get("name")}" type="e:{port.get("name")}">'
            '<s:binding style="document" transport="http://schemas.xmlsoap.org/soap/http"/>'
            f"{operations}</binding>"
        )
    return (
        f'<definitions xmlns="{WSDL}" xmlns:s="{WSDL}{soap}/" xmlns:e="{namespace}" '
        f'targetNamespace="{BINDINGS}"><import namespace="{namespace}" location="{abstract}"/>'
        f"{bindings}</definitions>"
    ).encode()


def eventing(schemas: Path, transport: Offline, api: str, version: str, soap: str) -> Seen:
    location, ours = str(schemas / "bindings.wsdl"), f"{{{BINDINGS}}}"
    transport.made[location] = bind(schemas / f"eventing-{version}.wsdl", soap)
    client = zeep.Client(location, transport=transport)
    topic = f"{api}/broker/topics/orders-{version}-{soap}"
    source = client.create_service(ours + "EventSource", topic)
    consumer, seen, w3c = Consumer(), {}, version == "201103"
    granted = "GrantedExpires" if w3c else "Expires"

    def hours(answer: Any) -> str:  # noqa: ANN401
        seconds = zeep.xsd.Duration().pythonvalue(
            answer[granted]._value_1 if w3c else answer[granted]
        )
        return str(round(seconds / timedelta(hours=1)))

    reference = {"Address": consumer.url}
    if w3c:
        wrap = {"Name": WSE[version] + "/DeliveryFormats/Wrap"}
        made = source.SubscribeOp(Delivery={"NotifyTo": reference}, Format=wrap, Expires="PT1H")
    else:
        notify_to = client.get_element(f"{{{WSE[version]}}}NotifyTo")
        delivery = {"_value_1": [zeep.xsd.AnyObject(notify_to, notify_to(**reference))]}
        made = source.SubscribeOp(Delivery=delivery, Expires="PT1H")
    seen["subscribed"] = hours(made)
    address = made.SubscriptionManager.Address._value_1
    manager = client.create_service(ours + "SubscriptionManager", address)
    seen["renewed"] = hours(manager.RenewOp(Expires="PT2H"))
    seen["status"] = hours(manager.GetStatusOp())

    if w3c:
        sink = client.create_service(ours + "WrappedSinkPortType", topic)
        sink.NotifyEvent(_value_1=[order(101)], actionURI="urn:shop:sold")
        event = parse(client, ours + "WrappedSinkPortType", "NotifyEvent", consumer.next())
        seen["received"], seen["action"] = event._value_1[0].findtext("total"), event.actionURI
    else:  # it defines no message for an event
        rest = topic.replace("/broker/", "/v1/") + "?action=urn:shop:sold"
        bearer = {"Authorization": "Bearer " + transport.token}
        Session().post(rest, etree.tostring(order(101)), headers=bearer).raise_for_status()
        envelope = consumer.next()
        seen["received"] = envelope.findtext("{*}Body/order/total")
        seen["action"] = envelope.findtext("{*}Header/{*}Action")
    manager.UnsubscribeOp()
    seen["afterwards"] = fault_of(manager.RenewOp)
    return seen


def main() -> None:
    request = json.loads(sys.stdin.readline())
    schemas = Path(request["schemas"]).resolve()
    transport = Offline(schemas, request["token"])
    if version := request["eventing"]:
        seen = eventing(schemas, transport, request["api"], version, request["soap"])
    else:
        seen = notification(schemas, transport, request["api"])
    print(json.dumps(seen), flush=True)


if __name__ == "__main__":
    main()
