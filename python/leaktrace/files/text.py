"""Text in whatever encoding an editor or a spreadsheet saved it."""

_CERTAIN_ENCODINGS = ("ascii", "utf-8", "utf-16", "utf-32")


def detect_encoding(data: bytes) -> tuple[str | None, str | None]:
    """The encoding, or None if this is not text; and the media type that it seems to have."""
    import chardet

    # The whole file is examined, since its only accent may be in the last row. DOS and mainframe
    # code pages are left out: on a short list they win by chance. UTF-7 can pass for ASCII.
    found = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=["utf-7"],
        max_bytes=len(data) + 1,
        compat_names=False,
        prefer_superset=False,
    )
    return found["encoding"], found["mime_type"]


def is_guess(encoding: str) -> bool:
    """Whether a detected encoding is one of those that only statistics tell apart."""
    return not encoding.startswith(_CERTAIN_ENCODINGS)
