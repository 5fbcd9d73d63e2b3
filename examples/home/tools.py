"""Three tools for a home assistant. They only report what a real one would do."""


def set_timer(minutes: int, label: str = "") -> str:
    """Start a countdown."""
    return f"{label or 'Timer'}: {minutes} minutes from now"


def switch_light(room: str, on: bool) -> str:
    """Turn a room's light on or off."""
    return f"The {room} light is {'on' if on else 'off'}"


def track_parcel(code: str) -> dict[str, str]:
    """Look up a parcel."""
    return {"code": code, "status": "on its way"}
