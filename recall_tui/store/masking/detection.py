"""What looks like a credential, by gitleaks' rules.

They are written for RE2, which takes linear time on any text. A rule is compiled only once one of
its keywords has been seen.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from typing import Any

import re2
from msgspec import Struct, toml
from msgspec.structs import replace

from recall_tui.store.masking.texts import SHORTEST, byte_options

MASK = "[secret]"
_SHOWN_FROM = 20  # a shorter secret shows none of its characters
_LEAST_START = 16  # characters; a secret is masked even where a cut has left only so many
_MOST_BEFORE = 120  # bytes of a match's line that an allowlist sees before it
_GENERIC = ("generic-api-key", "url-password")  # tried last


class _Allowlist(Struct, rename="camel"):
    """Matches that are no secrets."""

    regexes: tuple[str, ...] = ()
    regex_target: str = "secret"  # or the whole "match", or its "line"
    stopwords: tuple[str, ...] = ()
    condition: str = "OR"


class _Rule(Struct, rename="camel"):
    id: str
    regex: str = ""
    path: str = ""  # if set, it holds only in such files
    keywords: tuple[str, ...] = ()
    secret_group: int = 0
    entropy: float = 0  # a secret has more than this, in bits for each byte
    allowlists: tuple[_Allowlist, ...] = ()


class _Config(Struct):
    rules: list[_Rule]
    allowlist: _Allowlist  # for every rule


_URL_PASSWORD = _Rule(
    "url-password",
    r"://[^\s:/@\"']{0,64}:([^\s/@\"'$<{%*\[][^\s/@\"']{5,127})@[\w\[]",
    keywords=("://",),
    allowlists=(_Allowlist((r"(?i)^(?:pass(?:wo?r?d)?|secret|postgres|example|x+)$",)),),
)


@dataclass(frozen=True, slots=True)
class Credential:
    rule: str
    value: str = field(repr=False)

    @property
    def lines(self) -> list[str]:
        """A private key is looked for by line, since a tool may print each with a number."""
        lines = map(str.strip, self.value.replace("\\n", "\n").splitlines())
        return [line for line in lines if len(line) >= SHORTEST and not line.startswith("-----")]

    @property
    def masked(self) -> str:
        """Enough to tell which key it is."""
        start = " ".join(self.value[:4].split()) if len(self.value) >= _SHOWN_FROM else ""
        return f"{start}… ({len(self.value)} characters)"


def find(text: str) -> list[Credential]:
    """Each once, under the most specific rule that it matches."""
    content = text.encode(errors="replace")
    found: dict[str, Credential] = {}
    rules, owners, keywords = _rules()
    for index in sorted({owners[at] for at in keywords.Match(content.lower()) or ()}):
        for value in _matches(rules[index], content):
            if not any(value in known for known in found):
                found[value] = Credential(rules[index].id, value)
    return list(found.values())


def mask(text: str, known: Iterable[str] = ()) -> str:
    """`known` are values that are secret even where their surroundings do not show it."""
    for credential in find(text):
        text = text.replace(credential.value, MASK)
    for value in sorted(known, key=len, reverse=True):
        at = 0
        while (at := text.find(value[:_LEAST_START], at)) >= 0:
            pairs = zip(value, text[at : at + len(value)], strict=False)
            end = at + sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
            text, at = text[:at] + MASK + text[end:], at + len(MASK)
    return text


@cache
def _rules() -> tuple[list[_Rule], list[int], Any]:
    """The rules, the index of each keyword's rule, and a matcher of all the keywords."""
    # Importing the package that ships the rules would compile every one of them.
    package = find_spec("secretscreen")
    assert package and package.origin
    config = toml.decode(Path(package.origin).with_name("gitleaks.toml").read_bytes(), type=_Config)
    usable = [rule for rule in config.rules if rule.regex and not rule.path]
    rules = [
        replace(rule, allowlists=(config.allowlist, *rule.allowlists))
        for rule in sorted([*usable, _URL_PASSWORD], key=lambda rule: rule.id in _GENERIC)
    ]
    keywords, owners = re2.Set.SearchSet(), []
    for index, rule in enumerate(rules):
        for keyword in rule.keywords:
            keywords.Add(re2.escape(keyword.lower().encode()))
            owners.append(index)
    keywords.Compile()
    return rules, owners, keywords


@cache
def _compiled(pattern: str) -> Any:
    return re2.compile(pattern.encode(), byte_options())


def _matches(rule: _Rule, content: bytes) -> Iterator[str]:
    for match in _compiled(rule.regex).finditer(content):
        group = rule.secret_group
        secret = match[group] if group else next(filter(None, match.groups()), match[0])
        earliest = max(0, match.start() - _MOST_BEFORE)
        line = content[content.rfind(b"\n", earliest, match.start()) + 1 or earliest : match.end()]
        targets = {"secret": secret, "match": match[0], "line": line}
        is_random = _entropy(secret) > rule.entropy
        if is_random and not any(_allows(allowed, targets) for allowed in rule.allowlists):
            yield secret.decode(errors="ignore")


def _allows(allowed: _Allowlist, targets: dict[str, bytes]) -> bool:
    if allowed.condition == "AND":  # it holds only in certain files
        return False
    target, secret = targets[allowed.regex_target], targets["secret"].lower()
    return any(word.encode() in secret for word in allowed.stopwords) or any(
        _compiled(pattern).search(target) for pattern in allowed.regexes
    )


def _entropy(secret: bytes) -> float:
    shares = (count / len(secret) for count in Counter(secret).values())
    return -sum(share * math.log2(share) for share in shares)
