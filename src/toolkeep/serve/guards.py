"""What a request must pass before it costs anything."""

import secrets

from fastapi import Request
from starlette.requests import ClientDisconnect

from toolkeep.serve.api_error import ApiError


def check_sender(request: Request, api_key: str | None) -> None:
    if api_key is None:
        # Any web page can make its visitor's browser post to loopback, and so spend the fallback's
        # budget or write to its log. Browsers always say so in this header.
        if "origin" in request.headers:
            message = "requests from a web page need a key; start the server with --api-key"
            raise ApiError(403, "origin_not_allowed", message)
        return
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    matches = secrets.compare_digest(key.strip().encode("latin-1"), api_key.strip().encode())
    if scheme.lower() != "bearer" or not matches:
        raise ApiError(401, "invalid_api_key", "send the server's key as Authorization: Bearer KEY")


async def read_body(request: Request, limit: int) -> bytes:
    """Counted as it arrives, because a chunked body declares no length."""
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                message = f"the body is over {limit} bytes; send less, or raise --max-body-bytes"
                raise ApiError(413, "request_too_large", message)
    except ClientDisconnect as error:
        raise ApiError(400, "incomplete_body", "the connection closed before the body ended") from error
    return bytes(body)
