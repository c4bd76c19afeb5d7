"""A mail server on a loopback port that wants a password, and prints each email as JSON.

It has no mailbox for gone@, and never answers about slow@. Its arguments are the port and,
for TLS, `starttls` or `smtps` and a PEM file with its certificate and key.
"""

import asyncio
import json
import logging
import ssl
import sys
import traceback
import warnings
from email import message_from_bytes, policy

from aiosmtpd.smtp import SMTP, Envelope, Session, TLSSetupException


class Handler:
    async def handle_RCPT(
        self, _server: SMTP, _session: Session, envelope: Envelope, to: str, _options: list[str]
    ) -> str:
        if to.startswith("gone@"):
            return "550 no such mailbox"
        if to.startswith("slow@"):
            await asyncio.Event().wait()
        envelope.rcpt_tos.append(to)
        return "250 OK"

    async def handle_DATA(self, _server: SMTP, session: Session, envelope: Envelope) -> str:
        message = message_from_bytes(envelope.original_content or b"", policy=policy.default)
        body = message.get_content().replace("\r\n", "\n")
        mail = {"to": envelope.rcpt_tos, "headers": dict(message.items()), "body": body}
        print(json.dumps({**mail, "greeting": session.host_name}), flush=True)
        return "250 OK"

    async def handle_exception(self, error: Exception) -> str:
        # A client that does not trust the certificate breaks the handshake off.
        if not isinstance(error, TLSSetupException):
            traceback.print_exception(error)
        return "500 failed"


def session(starttls: ssl.SSLContext | None) -> SMTP:
    return SMTP(
        Handler(),
        hostname="localhost",
        tls_context=starttls,
        require_starttls=starttls is not None,
        auth_required=True,
        auth_require_tls=False,
        auth_callback=lambda _, user, password: (user, password) == (b"gateway", b"mail/secret"),
    )


async def serve(port: str, tls: str = "", pem: str = "") -> None:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    if tls:
        context.load_cert_chain(pem)
    server = await asyncio.get_running_loop().create_server(
        lambda: session(context if tls == "starttls" else None),
        "127.0.0.1",
        int(port),
        ssl=context if tls == "smtps" else None,
    )
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


logging.disable(logging.WARNING)
warnings.filterwarnings("ignore", "Requiring AUTH while not requiring TLS")
asyncio.run(serve(*sys.argv[1:]))
