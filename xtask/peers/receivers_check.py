"""Reads a webhook, an export of traces or a scrape from standard input with its official library.

It prints what the library understood, as JSON, or fails.
"""

import json
import re
import sys
from base64 import b64encode

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from standardwebhooks import Webhook


def webhook(text: str) -> object:
    request = json.loads(text)
    return Webhook(request["secret"]).verify(request["body"], request["headers"])


def traces(text: str) -> object:
    # OTLP writes ids in hexadecimal, where Protocol Buffers' own JSON has base64.
    ids = re.compile(r'(?<=Id":")[0-9a-f]+')
    standard = ids.sub(lambda found: b64encode(bytes.fromhex(found[0])).decode(), text)
    request = json_format.Parse(standard, ExportTraceServiceRequest())
    spans = request.resource_spans[0].scope_spans[0].spans
    return [[span.name, len(span.trace_id), len(span.span_id)] for span in spans]


def metrics(text: str) -> object:
    families = text_string_to_metric_families(text)  # type: ignore[no-untyped-call]
    return {family.name: family.type for family in families}


READERS = {"webhook": webhook, "traces": traces, "metrics": metrics}
print(json.dumps(READERS[sys.argv[1]](sys.stdin.read())))
