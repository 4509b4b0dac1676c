"""The text of HLS playlists, as RFC 8216 defines them."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import langcodes

from leaktrace.media.stream.renditions import Renditions, target_duration

# EXT-X-MAP takes version 6.
_START = "#EXTM3U\n#EXT-X-VERSION:6\n#EXT-X-INDEPENDENT-SEGMENTS\n"
_COMMENT_WIDTH = 128


def media_playlist(init: str, durations: Sequence[float], segments: Iterable[str]) -> str:
    entries = zip(durations, segments, strict=True)
    return (
        f"{_START}#EXT-X-TARGETDURATION:{target_duration(durations)}\n"
        f'#EXT-X-PLAYLIST-TYPE:VOD\n#EXT-X-MAP:URI="{init}"\n'
        + "".join(f"#EXTINF:{seconds:.6f},\n{address}\n" for seconds, address in entries)
        + "#EXT-X-ENDLIST\n"
    )


def with_comment(playlist: str, text: str) -> str:
    """A playlist of ours, with a comment that players ignore (4.1) unless it has one already."""
    if not playlist.startswith(f"{_START}#EXT"):
        return playlist
    lines = (f"# {text[at : at + _COMMENT_WIDTH]}\n" for at in range(0, len(text), _COMMENT_WIDTH))
    return "".join([_START, *lines, playlist[len(_START) :]])


def master_playlist(package: Renditions, to_root: str = "") -> str:
    """Pictures' playlists lie beside it, and sounds' in the package's own folder, `to_root`."""
    lines, titles = [], set()
    for number, sound in enumerate(package.sounds):
        title = _quotable(sound.title) or sound.name
        title = f"{title} ({number + 1})" if title in titles else title
        titles.add(title)
        tag = _language_tag(sound.language)
        language = f'LANGUAGE="{tag}",' if tag else ""
        lines.append(
            f'#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="sound",NAME="{title}",{language}'
            f'{"" if number else "DEFAULT=YES,AUTOSELECT=YES,"}CHANNELS="{sound.channels}",'
            f'URI="{to_root}{sound.name}.m3u8"\n'
        )
    peak = max((sound.peak_rate for sound in package.sounds), default=0)
    mean = max((sound.mean_rate for sound in package.sounds), default=0)
    codecs = "".join(dict.fromkeys(f",{sound.codec}" for sound in package.sounds))
    group = ',AUDIO="sound"' if package.sounds else ""
    lines += [
        f"#EXT-X-STREAM-INF:BANDWIDTH={picture.peak_rate + peak},"
        f'AVERAGE-BANDWIDTH={picture.mean_rate + mean},CODECS="{picture.codec}{codecs}",'
        f"RESOLUTION={picture.width}x{picture.height},FRAME-RATE={package.frame_rate:.3f},"
        f"VIDEO-RANGE={picture.video_range}{group}\n{picture.name}.m3u8\n"
        for picture in package.pictures
    ]
    return _START + "".join(lines)


@lru_cache
def _language_tag(language: str | None) -> str | None:
    """Files say "eng" or "ger" (ISO 639-2), and a playlist "en" or "de" (RFC 5646)."""
    if language and langcodes.tag_is_valid(language):
        return langcodes.standardize_tag(language)
    return None


def _quotable(text: str) -> str:
    """A quoted string has no escapes (4.2), and a playlist no control codes (4.1)."""
    return re.sub('["\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]', " ", text).strip()
