"""Errors in the shape that OpenAI's clients read."""

from fastapi.responses import JSONResponse


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param

    def response(self) -> JSONResponse:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        # A message may quote a request, which may hold half of a surrogate pair.
        message = str(self).encode(errors="backslashreplace").decode()
        body = {"error": {"message": message, "type": kind, "param": self.param, "code": self.code}}
        headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(self.status)
        return JSONResponse(body, self.status, headers)
