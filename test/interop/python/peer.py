"""The PyPI stacks "as4" and "peppol-py" as a test's partners.

Reads one JSON request from the first line of standard input and prints JSON lines; python.go
documents the fields. Both stacks speak the Peppol profile only. Their discovery and revocation
code is never called: the test gives the address and the certificates.
"""

import json
import socket
import sys
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import as4
from as4 import peppol
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from lxml import etree

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Request:
    """What the test asks for."""

    command: str
    party: str
    key: str
    cert: str
    partner: str
    partner_cert: str
    url: str = ""
    file: str = ""
    original_sender: str = ""
    final_recipient: str = ""
    process: str = ""
    document_type: str = ""
    xmlsec: str = ""


def loopback_only(event: str, args: tuple[Any, ...]) -> None:
    """Audit hook that stops any look-up of, or connection to, another host."""
    if event == "socket.connect":
        host = args[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = args[0]
    else:
        return
    if host != LOOPBACK:
        raise PermissionError(f"the peer only contacts {LOOPBACK}, not {host}")


def emit(**fields: object) -> None:
    """Print one report."""
    print(json.dumps(fields), flush=True)


def certificate(file: str) -> x509.Certificate:
    """Load the first certificate of a PEM file."""
    return x509.load_pem_x509_certificate(Path(file).read_bytes())


def local_party(request: Request) -> as4.AS4InternalParty:
    """Load our own identity."""
    key = load_pem_private_key(Path(request.key).read_bytes(), None)
    if not isinstance(key, RSAPrivateKey):
        raise TypeError("as4 takes RSA keys only")
    return peppol.create_peppol_internal_party(
        request.party, certificate(request.cert), as4.AS4LocalPrivateKey(key)
    )


def post(url: str, headers: dict[str, str], body: bytes) -> tuple[int, bytes]:
    """Post for as4, which has no HTTP client of its own."""
    address = urlsplit(url)
    connection = HTTPConnection(address.netloc, timeout=60)
    try:
        connection.request("POST", address.path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def send_with_as4(request: Request) -> None:
    """Send a document, which as4 wraps in an SBDH, and verify the signal that answers it."""
    message = peppol.build_peppol_message(
        Path(request.file).read_bytes(),
        local_party=local_party(request),
        remote_party=peppol.create_peppol_external_party(
            request.partner, certificate(request.partner_cert)
        ),
        sender=request.original_sender,
        recipient=request.final_recipient,
        document_type_identifier_scheme="busdox-docid-qns",
        document_type_identifier_value=request.document_type,
        process_identifier=request.process,
        sender_country_id="BE",
    )
    body, boundary = message.get_request_data()
    status, answer = post(request.url, message.get_http_headers(boundary), body)
    errors: list[str] = []
    problem = ""
    try:
        signal = peppol.parse_peppol_receipt(answer, certificate(request.partner_cert))
        errors = [error.error_code for error in signal.errors]
        if signal.original_message_id != message.message_id:
            problem = f"the signal refers to {signal.original_message_id}"
        elif not errors:
            signal.verify_non_repudiation(message.signed_references)
    except Exception as refusal:  # noqa: BLE001 - the test wants every kind of refusal.
        problem = f"HTTP {status}: {refusal!r}: {answer.decode(errors='replace')}"
    emit(
        message_id=message.message_id,
        payload=next(iter(message.decrypted_data.values())).decode(),
        accepted=not errors and not problem,
        errors=errors,
        problem=problem,
    )


def send_with_peppol_py(request: Request) -> None:
    """Wrap a document and send it. peppol-py looks for a Receipt, but does not verify it."""
    # Imported here because it loads Saxon, which the other commands do not need.
    from peppol_py import SendPeppolError, as4_sender, sender

    now = datetime.now(UTC).replace(microsecond=0).isoformat()
    document, _ = sender.wrap_ubl_in_peppol_standard_business_document_header(
        etree.fromstring(Path(request.file).read_bytes()),
        utc_timestamp=now,
        document_type=request.document_type,
        process_type=request.process,
        sender_id=request.original_sender,
        sender_country="BE",
        receiver_id=request.final_recipient,
    )
    # It would ask DNS for this machine's name, only to end its MessageId with it.
    with patch.object(socket, "getfqdn", return_value="peppol-py.test"):
        body, headers = as4_sender.get_headers_and_body_for_posting_as4_document(
            document_content=document,
            document_xml=None,
            utc_timestamp=now,
            document_type=request.document_type,
            process_type=request.process,
            sender_id=request.original_sender,
            receiver_id=request.final_recipient,
            to_party_id=request.partner,
            xmlsec_path=request.xmlsec,
            keyfile=request.key,
            keyfile_password=None,
            sender_cert=Path(request.cert).read_bytes(),
            receiver_cert=Path(request.partner_cert).read_bytes(),
            service_provider_id=request.party,
        )
    problem = ""
    try:
        as4_sender.post_edelivery_as4_document(request.url, body, headers, 60, "peppol-py")
    except SendPeppolError as refusal:
        problem = f"{refusal} {vars(refusal)}"
    emit(payload=document.decode(), accepted=not problem, problem=problem)


def receive_with_as4(request: Request) -> None:
    """Print our URL, then a report of each message, until standard input ends."""
    party = local_party(request)
    policy = as4.SecurityPolicy(
        signer_resolver=as4.pinned_certificates(certificate(request.partner_cert))
    )

    class Handler(BaseHTTPRequestHandler):
        def body(self) -> bytes:
            if "Content-Length" in self.headers:
                return self.rfile.read(int(self.headers["Content-Length"]))
            chunks = []
            while size := int(self.rfile.readline(), 16):
                chunks.append(self.rfile.read(size))
                self.rfile.readline()
            self.rfile.readline()
            return b"".join(chunks)

        def do_POST(self) -> None:
            try:
                exchange = peppol.parse_peppol_message(
                    dict(self.headers), self.body(), party, security_policy=policy
                )
                headers, signal = exchange.build_signal()
            except Exception as crash:  # noqa: BLE001 - the test waits for a report either way.
                emit(problem=repr(crash))
                self.send_error(500)
                return
            message = exchange.message
            payloads = message.decrypted_data.values() if message and exchange.successful else []
            emit(
                message_id=exchange.message_id,
                payload=b"".join(payloads).decode(),
                accepted=exchange.successful,
                errors=[error.error_code for error in exchange.errors],
                problem=repr(message.parse_error) if message and message.parse_error else "",
            )
            self.send_response(200)
            for name, value in (headers | {"Content-Length": str(len(signal))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(signal)

    with patch.object(socket, "getfqdn", return_value=LOOPBACK):
        server = HTTPServer((LOOPBACK, 0), Handler)
    emit(url=f"http://{LOOPBACK}:{server.server_port}/as4")
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.stdin.read()


def main() -> None:
    """Run the command of the request."""
    sys.addaudithook(loopback_only)
    request = Request(**json.loads(sys.stdin.readline()))
    commands = {
        "as4-send": send_with_as4,
        "as4-receive": receive_with_as4,
        "peppol-py-send": send_with_peppol_py,
    }
    commands[request.command](request)


if __name__ == "__main__":
    main()
