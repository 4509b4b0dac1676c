"""Names and addresses as mail headers, in which whatever a name holds stays text.

The standard library's newer header classes parse what they are given, so they would decode a name
that looks like "=?utf-8?q?...?=", and some releases drop the quotes from a long name when they fold
it, which turns its comma into a second recipient. Its older encoder only encodes.
"""

import re
from email.charset import BASE64, Charset
from email.header import Header

_PLAIN = re.compile(r"(?!.*=\?)[ -~]{0,60}")
_ATOM = r"[\w!#$%&'*+/=?^`{|}~-]+"
_ADDRESS = re.compile(rf"(?!.*=\?)({_ATOM}(?:\.{_ATOM})*)@([\w-]+(?:\.[\w-]+)*)")
_UTF_8 = Charset("utf-8")
_UTF_8.header_encoding = BASE64


def header_text(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else _encoded(text)


def mailbox(name: str, email: str) -> str | None:
    """None if the email is not a plain address, since mail programs might read it as another."""
    if not (parts := _ADDRESS.fullmatch(email)):
        return None
    # An accent may stand as it is (RFC 6532). Python's IDNA would turn ß into ss, another domain.
    if not name or name == email:
        return parts[0]
    if _PLAIN.fullmatch(name) and not re.search(r'["\\]', name):
        return f'"{name}" <{email}>'
    return f"{_encoded(name)}\r\n <{email}>"


def _encoded(text: str) -> str:
    one_line = re.sub(r"[\s\x00-\x1f\x7f]+", " ", text)
    return Header(one_line, _UTF_8, header_name="Reply-To").encode(linesep="\r\n")
