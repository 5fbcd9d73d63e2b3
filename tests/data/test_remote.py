"""OpenAI's settings go only to OpenAI. No test here opens a connection."""

import httpx2
import pytest

from toolkeep.data.remote import connect

pytest.importorskip("openai")


def sent(monkeypatch, url, key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"private-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: Bearer private\nX-Team: private")
    seen = []
    transport = httpx2.MockTransport(lambda request: seen.append(request) or httpx2.Response(200, json={}))
    connect(url, key, http_client=httpx2.Client(transport=transport)).post("/a", body={}, cast_to=str)
    return seen[0].headers


@pytest.mark.parametrize("key", [None, "own"])
@pytest.mark.parametrize(
    "url", ["http://127.0.0.1:8080/v1", "http://api.openai.com/v1", "https://api.openai.com.example/v1"]
)
def test_another_server_gets_only_its_own_key(monkeypatch, url, key):
    headers = sent(monkeypatch, url, key)
    assert headers["Authorization"] == f"Bearer {key or 'none'}"
    assert not [value for value in headers.values() if "private" in value]


@pytest.mark.parametrize("key", [None, "own"])
def test_openai_gets_its_settings(monkeypatch, key):
    headers = sent(monkeypatch, "https://api.openai.com/v1", key)
    assert headers["Authorization"] == f"Bearer {key or 'private-API_KEY'}"
    assert (headers["OpenAI-Organization"], headers["X-Team"]) == ("private-ORG_ID", "private")
