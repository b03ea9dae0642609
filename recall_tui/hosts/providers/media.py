"""The images and documents that are inlined in a message, and what their bytes really are."""

import binascii
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from recall_tui.core.json_values import object_of, text_of
from recall_tui.hosts.providers.limits import COMMON_IMAGES, MB, Limits

PDF = "application/pdf"

_MAGIC = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "image/bmp": rb"BM....\0\0\0\0",
    "image/tiff": rb"II\*\0|MM\0\*",
    "image/heic": rb"....ftyp(?:hei|mif1)",
    "image/avif": rb"....ftypavi",
    PDF: rb".{0,1024}?%PDF-",
}
_DATA_URL = re.compile(r"data:([^;,]*)[^,]{0,200};base64,")
_HEAD, _TAIL = 1 << 15, 64  # characters, in whole groups of four
_SIGNS_OF_A_CUT = " .[<…\n"  # no part of base64, but of a notice that text was left out
_NESTED = ("content", "source", "image_url", "file", "inlineData", "functionResponse", "parts")
_URLS = ("url", "image_url", "file_data")
_TYPES = ("media_type", "mimeType")


@dataclass(frozen=True, slots=True)
class Media:
    stated: str  # the media type that the message gives
    size: int  # of the base64 text
    actual: str = ""  # by its first bytes
    flaw: str = ""  # why no provider can read it, worded to follow "the image"
    edge: int = 0  # the longer one, in pixels
    pages: int = 0
    is_image: bool = True

    @property
    def noun(self) -> str:
        return "image" if self.is_image else "document"

    def unreadable(self, limits: Limits) -> str:
        """Why this provider cannot read it, if so."""
        if self.flaw:
            return self.flaw
        if not self.is_image:
            refused = limits.only_pdf and self.stated != PDF
            return f"is {self.stated}, and only PDF is accepted" if refused else ""
        if limits.image_types and self.actual not in limits.image_types:
            return f"is {self.actual or self.stated}, which is not an accepted type"
        if limits.checks_stated_type and self.actual != self.stated:
            return f"is {self.actual}, but is labelled {self.stated}"
        return ""

    def excess(self, limits: Limits) -> str:
        """How it is too large for this provider even when sent alone, if so."""
        most = limits.image_bytes if self.is_image else limits.document_bytes
        if self.size > (most := min(most, limits.request_bytes)):
            return f"is {self.size / MB:.1f} MB in base64, and the limit is {most / MB:.0f} MB"
        if self.edge > limits.edge:
            return f"is {self.edge} pixels long, and the limit is {limits.edge}"
        if self.pages > limits.pages:
            return f"has {self.pages} pages, and the limit is {limits.pages}"
        return ""


def media_in(value: Any, is_image: bool | None = None) -> Iterator[Media]:
    """The media inlined in content blocks of any protocol. A mere link cannot be checked."""
    if isinstance(value, list):
        for item in value:
            yield from media_in(item)
        return
    block = object_of(value)
    if block.get("type") in ("image", "input_image", "image_url", "document"):
        is_image = block["type"] != "document"
    stated = next(filter(None, (text_of(block.get(name)) for name in _TYPES)), "")
    data = block.get("data")
    # Some forks of pi keep the file elsewhere, and only its address here.
    is_inlined = isinstance(data, str) and not data.startswith("blob:")
    if stated and is_inlined and block.get("type") != "text":
        yield _inspect(stated, text_of(data), is_image)
    for url in (text_of(block.get(name)) for name in _URLS):
        if inlined := _DATA_URL.match(url):
            yield _inspect(inlined[1], url[inlined.end() :], is_image)
    for name in _NESTED:
        if name in block:
            yield from media_in(block[name], is_image)


def _inspect(stated: str, text: str, is_image: bool | None) -> Media:
    stated = stated[:40].lower()
    is_image = stated.startswith("image/") if is_image is None else is_image
    media = Media(stated, len(text), is_image=is_image)
    # Decoding a whole image is slow, and its two ends are enough to show that it is sound.
    if is_image and len(text) > 2 * _HEAD and not any(sign in text for sign in _SIGNS_OF_A_CUT):
        quick = _decoded(media, text[:_HEAD] + text[-_TAIL - len(text) % 4 :])
        if not quick.flaw:
            return quick
    return _decoded(media, text)


def _decoded(media: Media, text: str) -> Media:
    stated = media.stated
    try:
        data = binascii.a2b_base64(_padded(text), strict_mode=True)
    except ValueError:
        return replace(media, flaw="is not valid base64")
    if not data:
        return replace(media, flaw="is empty")
    known = (kind for kind, magic in _MAGIC.items() if re.match(magic, data, re.DOTALL))
    media = replace(media, actual=next(known, ""))
    if stated == PDF and media.actual == PDF:
        return _with_pages(media, data)
    if stated == PDF or (stated in COMMON_IMAGES and media.actual in ("", PDF)):
        return replace(media, flaw=f"is labelled {stated}, but holds something else")
    return _with_edge(media, data) if media.actual in COMMON_IMAGES else media


def _padded(text: str) -> str:
    """Line breaks and missing padding lose nothing, and some providers take them."""
    if "\n" in text:
        text = "".join(text.split())
    return text + "=" * (-len(text) % 4)


def _with_edge(media: Media, data: bytes) -> Media:
    import imagesize  # slow to load, and most sessions have no image

    sides = imagesize.get(io.BytesIO(data))
    if _is_cut_short(media.actual, data) or (min(sides) <= 0 and media.actual != "image/webp"):
        return replace(media, flaw="is cut short or corrupt")
    return replace(media, edge=max(*sides, 0))


def _is_cut_short(kind: str, data: bytes) -> bool:
    """Data may follow an image's end marker, as in a phone's motion photo."""
    if kind == "image/webp":
        return len(data) < int.from_bytes(data[4:8], "little") + 8
    end = {"image/png": b"IEND", "image/jpeg": b"\xff\xd9", "image/gif": b"\0;"}[kind]
    return data.rfind(end) < 0


def _with_pages(media: Media, data: bytes) -> Media:
    import logging  # both are slow to load, and most sessions have no PDF

    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it logs each flaw that it reads past
    try:
        document = pypdf.PdfReader(io.BytesIO(data))
        if document.is_encrypted and not document.decrypt(""):
            return replace(media, flaw="needs a password")
        return replace(media, pages=len(document.pages))
    except pypdf.errors.DependencyError:  # a cipher that we cannot try
        return media
    except MemoryError:
        raise
    except Exception:  # pypdf lets the errors of its own parsing through, of many types
        return replace(media, flaw="is cut short or corrupt")
