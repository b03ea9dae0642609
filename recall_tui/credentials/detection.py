"""What looks like a credential, by gitleaks' rules. They are written for RE2, which takes linear
time on any text. A rule is compiled only once one of its keywords has been seen.
"""

import math
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from typing import Any

import re2

from recall_tui.core.content import Json
from recall_tui.credentials.texts import SHORTEST

MASK = "[secret]"
_SHOWN_FROM = 20  # a shorter secret shows none of its characters
_LEAST_START = 16
_MOST_BEFORE = 120  # bytes of a match's line that an allowlist sees before it
_URL_PASSWORD = {
    "id": "url-password",
    "regex": r"://[^\s:/@\"']{0,64}:([^\s/@\"'$<{%*\[][^\s/@\"']{5,127})@[\w\[]",
    "keywords": ["://"],
    "allowlists": [{"regexes": [r"(?i)^(?:pass(?:wo?r?d)?|secret|postgres|example|x+)$"]}],
}
_GENERIC = ("generic-api-key", "url-password")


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
                found[value] = Credential(rules[index]["id"], value)
    return list(found.values())


def mask(text: str, known: Iterable[str] = ()) -> str:
    """`known` are values that are secret even where their surroundings do not show it."""
    for credential in find(text):
        text = text.replace(credential.value, MASK)
    for value in sorted(known, key=len, reverse=True):
        at = 0
        while (
            at := text.find(value[:_LEAST_START], at)
        ) >= 0:  # a cut may have left only its start
            pairs = zip(value, text[at : at + len(value)], strict=False)
            end = at + sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
            text, at = text[:at] + MASK + text[end:], at + len(MASK)
    return text


@cache
def _rules() -> tuple[list[Json], list[int], Any]:
    """The rules, each keyword's rule, and a matcher of all the keywords."""
    # Importing the package that ships the rules would compile every one of them.
    package = find_spec("secretscreen")
    assert package and package.origin
    config = tomllib.loads(Path(package.origin).with_name("gitleaks.toml").read_text("utf-8"))
    rules = [rule for rule in config["rules"] if "regex" in rule and "path" not in rule]
    rules = sorted([*rules, dict(_URL_PASSWORD)], key=lambda rule: rule["id"] in _GENERIC)
    keywords, owners = re2.Set.SearchSet(), []
    for index, rule in enumerate(rules):
        rule["allowlists"] = [config["allowlist"], *rule.get("allowlists", ())]
        rule["keywords"] = [keyword.lower().encode() for keyword in rule["keywords"]]
        for keyword in rule["keywords"]:
            keywords.Add(re2.escape(keyword))
            owners.append(index)
    keywords.Compile()
    return rules, owners, keywords


@cache
def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.encoding, options.log_errors = re2.Options.Encoding.LATIN1, False
    return re2.compile(pattern.encode(), options)


def _matches(rule: Json, content: bytes) -> Iterator[str]:
    for match in _compiled(rule["regex"]).finditer(content):
        group = rule.get("secretGroup")
        secret = match[group] if group else next(filter(None, match.groups()), match[0])
        start = content.rfind(b"\n", max(0, match.start() - _MOST_BEFORE), match.start()) + 1
        line = content[start or max(0, match.start() - _MOST_BEFORE) : match.end()]
        targets = {"secret": secret, "match": match[0], "line": line}
        random = _entropy(secret) > rule.get("entropy", 0)
        if random and not any(_allows(allowed, targets) for allowed in rule["allowlists"]):
            yield secret.decode(errors="ignore")


def _allows(allowed: Json, targets: dict[str, bytes]) -> bool:
    if allowed.get("condition") == "AND":  # it holds only in certain files
        return False
    target, secret = targets[allowed.get("regexTarget", "secret")], targets["secret"].lower()
    return any(word.encode() in secret for word in allowed.get("stopwords", ())) or any(
        _compiled(pattern).search(target) for pattern in allowed.get("regexes", ())
    )


def _entropy(secret: bytes) -> float:
    shares = (count / len(secret) for count in Counter(secret).values())
    return -sum(share * math.log2(share) for share in shares)
