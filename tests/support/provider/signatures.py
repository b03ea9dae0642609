"""Anthropic's preserved thinking: a block is valid only after all that it was made after.

Follows "What counts as an edit" in platform.claude.com/docs/build-with-claude/preserved-thinking.
"""

import base64
import hashlib
import re
import uuid
from dataclasses import dataclass

from tests.support.provider.prompts import THINKING, digest, messages_of, positions

BETA = "thinking-binding-controls-2026-08-01"
# The API's own words, since hosts recognise the error by them.
MISMATCH = (
    "{path}: Invalid `signature` in `thinking` block. The block is bound to a different "
    "conversation. Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` "
    'to "drop_block". ({cause})'
)

# Claude Code keeps the last replies through its own compaction, thinking and all. We have to take
# what a host sends by itself, so thinking from before such a summary is passed over.
HOSTS_SUMMARY = "This session is being continued from a previous conversation"


def sign(thinking):
    """A signature that is bound to its own text only, as those of older models are."""
    return base64.b64encode(hashlib.sha512(thinking.encode()).digest()).decode()


def claude_version(model):
    found = re.search(r"claude-\D*(\d+)(?:[-.](\d)(?!\d))?", model)
    return found and (int(found[1]), int(found[2] or 0))


def binds(model):
    """Whether a model runs the check. Claude does from 5.1 on; so does one that we cannot date."""
    return (claude_version(model) or (5, 1)) >= (5, 1)


@dataclass(frozen=True)
class Binding:
    prefix: tuple[str, ...]  # a digest of the tools, and of each later block that is no thinking
    run: tuple[str, ...]  # the signatures of the thinking that the model had read


@dataclass(frozen=True)
class Signed:
    shown: str
    unshown: str = ""  # thinking that only the signature holds
    binding: Binding | None = None


def signature_of(block):
    return block.get("signature", block.get("data"))


class Signatures:
    """All that one provider has signed."""

    def __init__(self):
        self._signed: dict[str, Signed] = {}
        self._adopted: set[tuple[str, str]] = set()  # OpenAI's summaries, with what they sum up

    def issue(self, thinking, body, *, shown=True):
        """Signs the thinking with which the reply to this request begins."""
        _, binding = self._walk(body)
        # Like a real one, it has the thinking inside, and grows with it.
        signature = base64.b64encode(uuid.uuid4().bytes * 4 + thinking.encode()).decode()
        texts = (thinking, "") if shown else ("", thinking)
        bound = binds(body.get("model", ""))
        self._signed[signature] = Signed(*texts, binding if bound else None)
        return signature

    def adopt(self, protocol, body, *, bound=True):
        """Takes thinking that was signed elsewhere as made just where this request has it."""

        def learn(block, binding):
            signed = Signed(block.get("thinking", ""), binding=binding if bound else None)
            if signature_of(block):
                self._signed.setdefault(signature_of(block), signed)

        if protocol == "anthropic":
            self._walk(body, learn)
        for item in messages_of(protocol, body):
            if secret := item.get("encrypted_content"):
                summary = "".join(part["text"] for part in item.get("summary", []))
                self._adopted.add((summary, secret))

    def is_genuine(self, thinking, signature):
        signed = self._signed.get(signature)
        if signed:
            return signed.shown == thinking
        return signature == sign(thinking) or (thinking, signature) in self._adopted

    def unshown(self, block):
        return self._signed.get(signature_of(block), Signed("")).unshown

    def mismatches(self, body):
        """For each block that fails the check, its path and the error."""
        return self._walk(body)[0] if binds(body.get("model", "")) else {}

    def _walk(self, body, visit=None):
        found = list(positions(body))
        tools = sorted(digest(p.value) for p in found if p.path.startswith("tools"))
        paths, prefix, run, failed = ["tools"], [digest(tools)], [], {}
        summary = None
        for position in found[len(tools) :]:
            block = position.block
            if block.get("type") not in THINKING:
                paths.append(position.path)
                prefix.append(digest(position.value))
                summary = prefix[-1] if block.get("text", "").startswith(HOSTS_SUMMARY) else summary
                continue
            here = Binding(tuple(prefix), tuple(run))
            if visit:
                visit(block, here)
            made = self._signed.get(signature_of(block), Signed("")).binding
            if made and summary and summary not in made.prefix:
                continue
            if made and (cause := _difference(made, here, [*paths, position.path])):
                failed[position.path] = MISMATCH.format(path=position.path, cause=cause)
            elif made:
                run.append(signature_of(block))
        return failed, Binding(tuple(prefix), tuple(run))


def _difference(made, here, paths):
    if made.prefix != here.prefix:
        pairs = zip([*made.prefix, None], [*here.prefix, None], paths, strict=False)
        return next(f"{path} has changed" for then, now, path in pairs if then != now)
    # Thinking may be left out from the start. What is left has to end as it did.
    if here.run and made.run[-len(here.run) :] != here.run:
        return "earlier thinking was left out of the middle, or put back"
    return None
