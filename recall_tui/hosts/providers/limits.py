"""What each provider's documentation says that a request may hold.

Where a limit differs by platform or has been raised, this is the most generous one, so that nothing
valid is called a fault. A refusal that names a lower one lowers it: see `Limits.learning_from`.
"""

import re
import sys

from msgspec import Struct
from msgspec.structs import replace

MB = 1 << 20
UNLIMITED = sys.maxsize
MANY_IMAGES = 20  # above this, `Limits.edge_of_many` applies
COMMON_IMAGES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})

_PLAIN_NAME = re.compile(r"[a-zA-Z0-9_-]+")
_SHORT_ID = re.compile(r"[a-zA-Z0-9]{9}")
_CALL_ID = r"(?:call_|calls\[\d+\]\.|tool_?use\.?)id\b"
_AT_MOST = r".{0,90}?(?:maximum length(?: of)?|at most|or equal to) (\d{2,3})\b"
_NAMED_LIMITS = {
    "id_length": (_CALL_ID + _AT_MOST, 1),
    "name_length": (r"(?:\.|function )name\b" + _AT_MOST, 1),
    "image_bytes": (r"image exceeds (\d{1,4}) ?MB", MB),
    "edge_of_many": (r"many-image requests\D{1,4}(\d{1,5})", 1),
    "pages": (r"(?:maximum of|max) (\d{1,5}) (?:PDF )?pages", 1),
    "images": (r"too much media.{0,60}> ?(\d{1,5})", 1),
    "request_bytes": (r"request too large \(max (\d{1,4}) ?MB", MB),
}
_TOO_LARGE = re.compile(r"\b413\b|request_too_large|request too large", re.IGNORECASE)
_USUAL_REQUEST_BYTES = 32 * MB


class Limits(Struct, frozen=True):
    """The defaults are for an unknown provider. Sizes are those of the base64 text."""

    image_types: frozenset[str] = frozenset()  # empty for any
    checks_stated_type: bool = False
    image_bytes: int = UNLIMITED
    edge: int = UNLIMITED  # pixels
    edge_of_many: int = UNLIMITED
    images: int = UNLIMITED
    media_in_errors: bool = True  # whether a failed result may hold more than text
    only_pdf: bool = False
    document_bytes: int = UNLIMITED  # of all documents together
    pages: int = UNLIMITED  # likewise
    request_bytes: int = UNLIMITED

    unique_ids: bool = False
    plain_ids: bool = False
    short_ids: bool = False  # Mistral takes exactly nine letters and digits
    id_length: int = UNLIMITED
    plain_names: bool = False
    name_length: int = UNLIMITED
    input_length: int = UNLIMITED
    output_length: int = UNLIMITED

    server_tools: bool = False  # whether its own tools' calls and results are paired by id
    empty_text: bool = True
    unsigned_thinking: bool = True

    def id_fault(self, id: str) -> str:
        """What is wrong with a call's id, if anything."""
        if self.short_ids and not _SHORT_ID.fullmatch(id):
            return "is not nine letters and digits"
        return _name_fault(id, self.id_length, self.plain_ids)

    def name_fault(self, tool: str) -> str:
        return _name_fault(tool, self.name_length, self.plain_names)

    def learning_from(self, refusal: str) -> "Limits":
        """These limits, lowered to what the provider said when it refused a request."""
        limits = self
        if _TOO_LARGE.search(refusal):
            limits = replace(limits, request_bytes=min(self.request_bytes, _USUAL_REQUEST_BYTES))
        if "ids must be unique" in refusal:
            limits = replace(limits, unique_ids=True)
        if re.search(rf"(?i){_CALL_ID}.{{0,90}}pattern", refusal):
            limits = replace(limits, plain_ids=True)
        if re.search(r"(?i)\.name\b.{0,90}pattern|function name", refusal):
            limits = replace(limits, plain_names=True)
        if "`signature`" in refusal:
            limits = replace(limits, unsigned_thinking=False)
        if re.search(r"(?i)call id.{0,200}length of 9\b", refusal):
            limits = replace(limits, short_ids=True)
        for name, (pattern, unit) in _NAMED_LIMITS.items():
            if named := re.search(pattern, refusal, re.IGNORECASE):
                limits = replace(limits, **{name: int(named[1]) * unit})
        return limits


# platform.claude.com/docs: "Images and vision", "PDF support", and the Messages reference.
ANTHROPIC = Limits(
    image_types=COMMON_IMAGES,
    checks_stated_type=True,
    image_bytes=10 * MB,
    edge=8000,
    edge_of_many=2000,
    images=600,
    media_in_errors=False,
    only_pdf=True,
    pages=600,
    request_bytes=128 * MB,
    unique_ids=True,
    plain_ids=True,
    name_length=200,
    server_tools=True,
    empty_text=False,
    unsigned_thinking=False,
)
_SMALL_WINDOW = 200_000
_ANTHROPIC_SMALL = replace(ANTHROPIC, images=100, pages=100)

# developers.openai.com/api/docs: "Images and vision", "File inputs", and the Responses reference.
OPENAI = Limits(
    image_types=COMMON_IMAGES,
    images=1500,
    document_bytes=50 * MB * 4 // 3,
    request_bytes=512 * MB,
    id_length=64,
    name_length=128,
    input_length=MB,
    output_length=10 * MB,
)

# ai.google.dev/gemini-api/docs: "File input methods", "Image understanding", "Documents".
GOOGLE = Limits(images=3600, document_bytes=50 * MB * 4 // 3, pages=1000, request_bytes=100 * MB)

_BY_MODEL = {
    r"claude|opus|sonnet|haiku": ANTHROPIC,
    r"(?:^|/)(?:gpt-\d|o\d|codex)": OPENAI,
    r"gemini": GOOGLE,
}


def of_model(model: str) -> Limits:
    found = (limits for name, limits in _BY_MODEL.items() if re.search(name, model.lower()))
    return next(found, Limits())


def wants_reasoning_back(model: str) -> bool:
    """Whether a call is refused without the reasoning that came with it."""
    return "deepseek" in model.lower()


def for_window(limits: Limits, window: int) -> Limits:
    return _ANTHROPIC_SMALL if limits is ANTHROPIC and 0 < window <= _SMALL_WINDOW else limits


def _name_fault(name: str, longest: int, plain: bool) -> str:
    if len(name) > longest:
        return f"has {len(name)} characters, and the limit is {longest}"
    if not name and (plain or longest != UNLIMITED):
        return "is empty"
    if plain and not _PLAIN_NAME.fullmatch(name):
        return "has a character other than letters, digits, _ and -"
    return ""
