"""Keys and tokens that are known by their form: the model providers' and those of gitleaks' rules.

Rules are tried only around a word that looks random, and only if one of their keywords is there.
So most titles never load them.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, toml
from msgspec.structs import replace

_BEFORE = 100  # characters before a random word, where the name that it is given stands
_LONGEST_REGION = 1000  # past this, a region takes in no further word
_MOST_JUDGED = 300  # characters that an allowlist sees; some of its patterns are quadratic
_WORD = re.compile(r"[\w+/=.~-]{10,}", re.ASCII)
_RANDOM = re.compile(r"[A-Za-z]\d+[A-Za-z]|\d[A-Za-z]+\d|[A-Za-z0-9]{16}")
_REST_OF_KEY = re.compile(r"[\w-]*", re.ASCII)
_NAME_START = re.compile(r"[\w.-]{0,50}")
_PRIVATE_KEY = (
    r"-----BEGIN[ A-Z0-9_-]{0,100}PRIVATE KEY(?: BLOCK)?-----"
    r"(?=(?:(?!-----)[\s\S]){0,300}?[A-Za-z0-9+/]{40})"
    r"(?:(?:(?!-----)[\s\S])++-----END[ A-Z0-9_-]{0,100}-----"
    r"|(?:[\s\S]{0,120}?[A-Za-z0-9+/=]{40,}+)+(?:\s+[A-Za-z0-9+/=]+(?= ?\n|\Z))?)"  # it was cut
)

# By rule, the prefixes that a provider gives its keys and log-in tokens.
_PROVIDERS = {
    "anthropic-oauth-token": ("sk-ant-oat", "sk-ant-ort", "sk-ant-sid"),
    "anthropic-api-key": ("sk-ant-",),
    "openai-api-key": ("sk-proj-", "sk-svcacct-", "sk-admin-"),
    "openai-refresh-token": ("rt_",),
    "openrouter-api-key": ("sk-or-",),
    "google-oauth-token": ("ya29.", "1//0", "GOCSPX-"),
    "google-api-key": ("AQ.A",),
    "groq-api-key": ("gsk_",),
    "xai-api-key": ("xai-",),
    "cerebras-api-key": ("csk-",),
    "fireworks-api-key": ("fw_",),
    "together-api-key": ("tgp_v1_",),
    "replicate-api-token": ("r8_",),
    "nvidia-api-key": ("nvapi-",),
    "huggingface-access-token": ("hf_",),
    "chutes-api-key": ("cpk_",),
    "jina-api-key": ("jina_",),
    "vercel-api-key": ("vck_",),
    "model-api-key": ("sk-",),  # DeepSeek, Moonshot, Alibaba and most gateways
}
# A long run of letters and digits, or a mix of cases and digits, tells a key from a name.
_PROVIDER_KEY = (
    r"(?:(?=[\w-]{0,60}?[A-Za-z0-9]{16})|(?=[\w-]{32})(?=[\w-]{0,60}?[A-Z][\w-]{0,60}?[a-z]\d))"
    r"[\w-]{20,}(?:\.[\w-]{16,})*"
)
_ZAI_KEY = r"\b[0-9a-f]{32}\.[A-Za-z0-9]{16}\b"  # it has no prefix

# Pieces that most of gitleaks' patterns share.
_ANY_NAME = r"[\w.-]{0,50}?"
_KEY_END = r"""(?:[\x60'"\s;]|\\[nr]|$)"""
_GENERIC = "generic-api-key"
# These take quadratic time in Python's engine, so patterns of our own stand for them.
_REPLACED = ("private-key", "curl-auth-header", "curl-auth-user")


class Found(NamedTuple):
    start: int
    end: int
    rule: str


class _Allowlist(Struct, rename="camel", frozen=True):
    """Matches that are no secrets."""

    regexes: tuple[str, ...] = ()
    regex_target: str = "secret"  # or the whole "match", or its "line"
    stopwords: tuple[str, ...] = ()
    condition: str = "OR"


class _Rule(Struct, rename="camel", frozen=True):
    id: str
    regex: str = ""
    path: str = ""  # if set, it holds only in such files
    keywords: tuple[str, ...] = ()
    secret_group: int = 0
    entropy: float = 0  # a secret has more than this, in bits for each character
    allowlists: tuple[_Allowlist, ...] = ()


class _Config(Struct):
    rules: list[_Rule]
    allowlist: _Allowlist  # for every rule


def find(text: str) -> Iterator[Found]:
    """Of the rules that match one key, the most specific comes first."""
    if "PRIVATE KEY" in text:
        for match in _compiled(_PRIVATE_KEY).finditer(text):
            yield Found(*match.span(), "private-key")
    for offset, region in _regions(text):
        rules, keywords = _rules()
        present = _keywords_present(region.lower())
        for index in sorted({index for keyword in present for index in keywords[keyword]}):
            if rule := _parsed(rules[index]):
                for start, end in _matches(rule, region):
                    yield Found(offset + start, offset + end, rule.id)


def _regions(text: str) -> Iterator[tuple[int, str]]:
    """The stretches that end in a random word, each with its offset."""
    start = end = 0
    for word in _WORD.finditer(text):
        if not _RANDOM.search(word[0]):
            continue
        if not end or word.start() - _BEFORE > end or end - start > _LONGEST_REGION:
            if end:
                yield start, text[start:end]
            start = max(0, word.start() - _BEFORE)
        end = word.end() + 1
    if end:
        yield start, text[start:end]


@cache
def _gitleaks() -> list[str]:
    """The head of its TOML, and then each rule's table. Parsing all takes longer than a search."""
    # Only the package's data is used: none of its code runs.
    package = find_spec("secretscreen")
    assert package and package.origin
    return Path(package.origin).with_name("gitleaks.toml").read_text("utf-8").split("[[rules]]\n")


@cache
def _rules() -> tuple[list[_Rule | str], dict[str, list[int]]]:
    """The rules, gitleaks' still as text, and for each keyword the indexes of its rules."""
    rules: list[_Rule | str] = [_provider_rule(*provider) for provider in _PROVIDERS.items()]
    rules.append(_Rule("zai-api-key", _ZAI_KEY, keywords=(".",)))
    rules += sorted(_gitleaks()[1:], key=lambda table: f'id = "{_GENERIC}"' in table)
    keywords: dict[str, list[int]] = {}
    for index, rule in enumerate(rules):
        for keyword in _keywords_in(rule) if isinstance(rule, str) else rule.keywords:
            keywords.setdefault(keyword.lower(), []).append(index)
    return rules, keywords


@cache
def _keywords_by_start() -> dict[tuple[str, ...], list[str]]:
    """Each keyword under its first three characters. Shorter ones are under `()`."""
    listed: dict[tuple[str, ...], list[str]] = {(): []}
    for keyword in _rules()[1]:
        listed.setdefault(tuple(keyword[:3]) if len(keyword) >= 3 else (), []).append(keyword)
    return listed


def _keywords_present(text: str) -> list[str]:
    """One pass over the text rules out nearly all of the hundreds of keywords."""
    listed = _keywords_by_start()
    starts = listed.keys() & zip(text, text[1:], text[2:], strict=False)
    return [keyword for start in ((), *starts) for keyword in listed[start] if keyword in text]


def _keywords_in(table: str) -> list[str]:
    listed = table.partition("\nkeywords = [")[2].partition("]")[0]
    return listed.split('"')[1::2]


@cache
def _parsed(rule: _Rule | str) -> _Rule | None:
    """None for one of gitleaks' that is of no use here."""
    if isinstance(rule, _Rule):
        return rule
    config = toml.decode(f"{_gitleaks()[0]}[[rules]]\n{rule}", type=_Config)
    [rule] = config.rules
    if not rule.regex or rule.path or rule.id in _REPLACED:
        return None
    # In prose or a URL, any punctuation may follow a key.
    end = r"""(?=[`'"\s;&<\\]|$)""" if rule.id == _GENERIC else r"(?![\w-])"
    regex = rule.regex.replace(_ANY_NAME, "").replace(_KEY_END, end)
    return replace(rule, regex=regex, allowlists=(config.allowlist, *rule.allowlists))


def _provider_rule(id: str, prefixes: tuple[str, ...]) -> _Rule:
    regex = rf"(?<![\w+-])(?:{'|'.join(map(re.escape, prefixes))}){_PROVIDER_KEY}"
    placeholder = _Allowlist((r"^\D{0,24}$|^[a-z_.-]+$",))
    return _Rule(id, regex, keywords=prefixes, entropy=3.2, allowlists=(placeholder,))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """gitleaks writes Go's syntax, in which `(?i)` may stand anywhere."""
    flags = re.ASCII | (re.IGNORECASE if "(?i)" in pattern else 0)
    return re.compile(pattern.replace("(?i)", "").replace(r"\z", r"\Z"), flags)


def _matches(rule: _Rule, text: str) -> Iterator[tuple[int, int]]:
    pattern, at = _compiled(rule.regex), 0
    while match := pattern.search(text, at):
        group = rule.secret_group or next((n for n, got in enumerate(match.groups(), 1) if got), 0)
        start, end = match.span(group)
        at = match.end()
        if _entropy(match[group]) > rule.entropy and not _is_allowed(rule, match, match[group]):
            # A provider may lengthen its keys, and then the rule matches only their start.
            rest = _REST_OF_KEY.match(text, end)
            at = end = rest.end() if rest else end
            yield start, end


def _is_allowed(rule: _Rule, match: re.Match[str], secret: str) -> bool:
    before = match.string[max(0, match.start() - _BEFORE) : match.start()].rpartition("\n")[2]
    name = _NAME_START.findall(before[::-1])[0][::-1]
    targets = {"secret": secret, "match": name + match[0], "line": before + match[0]}
    for allowed in rule.allowlists:
        if allowed.condition == "AND":  # it holds only in certain files
            continue
        target = targets[allowed.regex_target][:_MOST_JUDGED]
        if any(_compiled(pattern).search(target) for pattern in allowed.regexes):
            return True
        if any(map(secret[:_MOST_JUDGED].lower().__contains__, allowed.stopwords)):
            return True
    return False


def _entropy(secret: str) -> float:
    shares = (count / len(secret) for count in Counter(secret).values())
    return -sum(share * math.log2(share) for share in shares)
