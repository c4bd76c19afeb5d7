"""A host's agent loop: search, call, show the prompt, approve, resume, sign in.

    python agent_loop.py WORKSPACE USER QUERY ARGUMENTS_JSON

The command line stands in for your model, and the terminal for your chat widget.
It reads MCP_CONNECTOR_URL, AGENT_KEY, APPROVER_KEY and, for a sign-in, RETURN_URL.
"""

import json
import os
import sys
from base64 import urlsafe_b64encode
from typing import Any
from urllib.error import HTTPError
from urllib.parse import parse_qs, quote, urlsplit
from urllib.request import Request, urlopen

Json = dict[str, Any]


class Gateway:
    """One key, acting for one user in one workspace."""

    def __init__(self, key: str, workspace: str, user: str) -> None:
        person = {"principalId": user, "principalType": "user", "authenticator": "chat"}
        principal = json.dumps({"current": {**person, "attributes": {}}}).encode()
        self.url = f"{os.environ['MCP_CONNECTOR_URL']}/v1/workspaces/{workspace}"
        self.headers = {
            "Authorization": f"Bearer {key}",
            "Content-Type": "application/json",
            "eve-forwarded-principal": urlsafe_b64encode(principal).decode().rstrip("="),
        }

    def send(self, path: str, body: Json | None = None) -> Json:
        data = None if body is None else json.dumps(body).encode()
        try:
            with urlopen(Request(f"{self.url}/{path}", data, self.headers)) as response:
                answer: Json = json.load(response)
                return answer
        except HTTPError as error:
            raise RuntimeError(json.load(error)["detail"]) from error


def confirm(approver: Gateway, call_path: str) -> None:
    # The approver's view also has the arguments that the application provides.
    call = approver.send(call_path)
    print(f"{call['tool']} ({call['class']}) wants to run with:")
    print(call["confirmation"]["argumentsText"])
    if call["confirmation"]["earlier"]:
        print("An identical call has already run, or may have.")
    if input("Approve? [y/N]\n").strip().lower() == "y":
        approver.send(f"{call_path}/approve", {})
    else:
        approver.send(f"{call_path}/deny", {"reason": "the user said no"})


def sign_in(agent: Gateway, tool: str) -> None:
    path = f"connectors/{tool.split('__')[0]}/sign-in"
    print(f"Sign in at {agent.send(path, {'returnUrl': os.environ['RETURN_URL']})['url']}")
    # In a product, the page at RETURN_URL does this, as the user whose browser arrives there.
    landed = urlsplit(input("Paste the address that you land on:\n").strip())
    agent.send(f"{path}/complete", {"code": parse_qs(landed.query)["code"][0]})


def run(agent: Gateway, approver: Gateway, tool: str, arguments: Json) -> Json:
    request = {"tool": tool, "arguments": arguments}
    call = agent.send("calls", request)
    while True:
        call_path = f"calls/{quote(call['callId'], safe='')}"
        if call["requiresConfirmation"]:
            confirm(approver, call_path)
            call = agent.send(f"{call_path}/resume", {})
        elif call["status"] == "signInRequired":
            sign_in(agent, tool)
            call = agent.send("calls", {**request, "callId": call["callId"]})
        else:
            return call


def main(workspace: str, user: str, query: str, arguments: str) -> None:
    agent = Gateway(os.environ["AGENT_KEY"], workspace, user)
    # Only a person's click may reach this key. Never make it a tool of the model.
    approver = Gateway(os.environ["APPROVER_KEY"], workspace, user)
    found = agent.send(f"tools?query={quote(query)}&limit=5")["results"]
    if not found:
        sys.exit("No tool matches.")
    call = run(agent, approver, found[0]["tool"], json.loads(arguments))
    # This goes back to the model, as data.
    print(json.dumps({key: call.get(key) for key in ("status", "output", "reason")}))


if __name__ == "__main__":
    main(*sys.argv[1:])
