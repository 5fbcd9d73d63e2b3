"""Fields of the fallback's reply that its provider needs back, such as the signature of its reasoning.

Many clients drop fields that they do not know, and two of the APIs have no place for them. So the server
remembers those of recent calls, and puts them back when the call returns with its result.
"""

import hashlib
from contextlib import suppress
from typing import Any

from cachetools import LRUCache

from toolkeep.serve.reply import Reply
from toolkeep.tools.json_text import dumps

REMEMBERED_CHARACTERS = 8_000_000

_Fields = dict[str, Any]


class ProviderFields:
    def __init__(self) -> None:
        self._kept: LRUCache[bytes, tuple[_Fields, _Fields]] = LRUCache(
            REMEMBERED_CHARACTERS, getsizeof=lambda fields: max(len(dumps(fields)), 1000)
        )

    def remember(self, messages: list[dict[str, Any]], reply: Reply) -> None:
        asked = _keys(messages)[-1]
        for call in reply.tool_calls:
            own = {
                key: value for key, value in call.items() if key not in ("id", "type", "function", "custom")
            }
            if own or reply.provider_fields:
                with suppress(
                    ValueError
                ):  # It is larger than the whole memory, but the client still gets it.
                    self._kept[asked + call["id"].encode()] = reply.provider_fields, own

    def restore(self, messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return list(map(self._restore, messages, _keys(messages)))

    def _restore(self, message: dict[str, Any], asked: bytes) -> dict[str, Any]:
        if not isinstance(message.get("tool_calls"), list):
            return message
        calls = []
        for call in message["tool_calls"]:
            if isinstance(call, dict) and (kept := self._kept.get(asked + str(call.get("id")).encode())):
                message, call = kept[0] | message, kept[1] | call
            calls.append(call)
        return message | {"tool_calls": calls}


def _keys(messages: list[dict[str, Any]]) -> list[bytes]:
    """For each message, a digest of what the user has said so far. Some providers give all calls one id."""
    digest, keys = hashlib.blake2b(digest_size=16), []
    for message in messages:
        if message.get("role") == "user":
            digest.update(dumps(message.get("content")).encode())
        keys.append(digest.digest())
    return keys
