"""The tools and the launcher that both Python servers share."""

import json
import os
import socket

import uvicorn
from starlette.types import ASGIApp

NOTES: list[str] = []
IDLE_TIMEOUT: float = float(os.environ.get("SESSION_IDLE_SECONDS", "1800"))


def record(name: str, arguments: dict[str, str]) -> None:
    """Appends a call to the file that the test reads."""
    with open(os.environ["CALL_LOG"], "a", encoding="utf-8") as log:
        log.write(json.dumps({"name": name, "arguments": arguments}) + "\n")


def list_notes() -> dict[str, list[str]]:
    """List all notes."""
    record("list_notes", {})
    return {"notes": NOTES}


def create_note(text: str) -> dict[str, int]:
    """Create a note."""
    record("create_note", {"text": text})
    NOTES.append(text)
    return {"count": len(NOTES)}


def serve(app: ASGIApp) -> None:
    """Serves on the loopback port in PORT, and prints which one that is."""
    listener = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
    print(f"listening on {listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
