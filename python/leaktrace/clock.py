"""Times within a film or a recording, as players show them."""


def clock(seconds: float) -> str:
    """Such as "4:05" or "1:04:05"."""
    minutes, second = divmod(max(0, round(seconds)), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"
