"""Images and documents that a provider cannot read, or that are too large or too many."""

from collections.abc import Callable, Iterator
from weakref import WeakKeyDictionary

from recall_tui.core.messages import Part
from recall_tui.core.wording import first_few
from recall_tui.hosts.providers.limits import MANY_IMAGES, MB
from recall_tui.hosts.providers.media import Media, media_in
from recall_tui.transcript.damage.fault import REJECTED, Fault, fault_in
from recall_tui.transcript.damage.request import NextRequest
from recall_tui.transcript.reader import Reader

_BYTES_PER_TOKEN = 4

MediaByPart = dict[Part, list[Media]]

# A watched session is checked after every append, and its media should be decoded only once.
_inspected: WeakKeyDictionary[Reader, MediaByPart] = WeakKeyDictionary()


def held_in(request: NextRequest) -> MediaByPart:
    """The parts that hold inlined media, in the order sent."""
    known, bodies = _inspected.setdefault(request.reader, {}), request.reader.bodies
    parts = [
        part
        for part in request.parts
        if part.kind == "image" or (part.kind == "output" and part.fixed_tokens)
    ]
    for part in parts:
        if part not in known:
            known[part] = list(media_in(bodies.content(part).blocks))
    return {part: known[part] for part in parts if known[part]}


def faults(request: NextRequest) -> Iterator[Fault]:
    """Each check counts only what would be left once the earlier faults are repaired."""
    held = held_in(request)
    for check in (_faults_of_each, _faults_of_totals, _faults_among_many):
        for fault in check(request, held):
            yield fault
            for part in fault.parts:
                del held[part]


def _faults_of_each(request: NextRequest, held: MediaByPart) -> Iterator[Fault]:
    limits = request.limits
    for part, files in list(held.items()):
        for media in files:
            if why := media.unreadable(limits):
                kind = f"bad-{media.noun}"
            elif why := media.excess(limits):
                kind = f"large-{media.noun}"
            elif part.is_error and not limits.media_in_errors:
                kind, why = "media-in-error", "is in a failed result, which may hold only text"
            else:
                continue
            description = f"the {media.noun} in {part.id} {why}; {REJECTED}"
            yield fault_in(part, kind, description, "hide")
            break


def _faults_of_totals(request: NextRequest, held: MediaByPart) -> Iterator[Fault]:
    limits, tally = request.limits, request.view.tally
    text = (tally.text + tally.inputs + tally.outputs + tally.blocks) * _BYTES_PER_TOKEN
    checks: list[tuple[str, str, Callable[[Media], int], int]] = [
        ("too-many-images", "images", lambda media: media.is_image, limits.images),
        ("too-many-pages", "PDF pages", lambda media: media.pages, limits.pages),
        ("large-document", "MB of documents", _document_bytes, limits.document_bytes),
        ("large-request", "MB of media", lambda media: media.size, limits.request_bytes - text),
    ]
    for kind, what, size, limit in checks:
        total = sum(size(media) for files in held.values() for media in files)
        if limit > 0 and (oldest := _oldest(request, held, size, total - limit)):
            unit = MB if what.startswith("MB") else 1
            description = (
                f"the context holds {total / unit:.0f} {what}, and the provider takes "
                f"{limit / unit:.0f}; the oldest are in {_listed(oldest)}"
            )
            yield fault_in(oldest[0], kind, description, "hide", *oldest[1:])


def _faults_among_many(request: NextRequest, held: MediaByPart) -> Iterator[Fault]:
    """Among many images each has to be smaller. Either the large or the oldest have to go."""
    edge = request.limits.edge_of_many
    count = sum(media.is_image for files in held.values() for media in files)
    large = [part for part, files in held.items() if any(media.edge > edge for media in files)]
    if count > MANY_IMAGES and large:
        oldest = _oldest(request, held, lambda media: media.is_image, count - MANY_IMAGES)
        first, *others = min(large, oldest, key=len)
        description = (
            f"the context holds {count} images, and with more than {MANY_IMAGES} the provider "
            f"rejects those over {edge} pixels: {_listed(large)}"
        )
        yield fault_in(first, "large-image", description, "hide", *others)


def _document_bytes(media: Media) -> int:
    return 0 if media.is_image else media.size


def _oldest(
    request: NextRequest, held: MediaByPart, size: Callable[[Media], int], excess: int
) -> list[Part]:
    """The oldest parts that make up the excess. Pinned ones come last."""
    chosen = []
    for part in sorted(held, key=lambda part: request.view.pins.on_part(part) is not None):
        if excess > 0 and (share := sum(map(size, held[part]))):
            chosen.append(part)
            excess -= share
    return chosen


def _listed(parts: list[Part]) -> str:
    return first_few([part.id for part in parts])
