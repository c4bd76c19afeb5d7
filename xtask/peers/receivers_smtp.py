"""A mail server on a loopback port that wants a password, and prints each email as JSON.

It has no mailbox for gone@, and never answers about slow@.
"""

import asyncio
import json
import logging
import sys
from email import message_from_bytes, policy

from aiosmtpd.smtp import SMTP, Envelope, Session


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

    async def handle_DATA(self, _server: SMTP, _session: Session, envelope: Envelope) -> str:
        message = message_from_bytes(envelope.original_content or b"", policy=policy.default)
        body = message.get_content().replace("\r\n", "\n")
        mail = {"to": envelope.rcpt_tos, "headers": dict(message.items()), "body": body}
        print(json.dumps(mail), flush=True)
        return "250 OK"


def session() -> SMTP:
    return SMTP(
        Handler(),
        hostname="localhost",
        auth_required=True,
        auth_require_tls=False,
        auth_callback=lambda _, user, password: (user, password) == (b"gateway", b"mail/secret"),
    )


async def serve(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(session, "127.0.0.1", port)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


logging.disable(logging.WARNING)
asyncio.run(serve(int(sys.argv[1])))
