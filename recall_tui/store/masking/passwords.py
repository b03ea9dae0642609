"""Secrets that are known by their place: in a variable, a flag, a header or a URL."""

import re
from collections.abc import Callable, Iterator

from msgspec import Struct

from recall_tui.store.masking.keys import Found

_NEXT_FIELD = r"[&;,][A-Za-z_ ]{2,30}="  # as in a query or a connection string
_QUOTED = r""""{1,2}(?P<double>[^"\s][^"\n]{3,199})"|'(?P<single>[^'\s][^'\n]{3,199})'"""
_BARE = rf"""(?P<bare>(?:(?!{_NEXT_FIELD})[^\s"'`]){{4,4096}}(?<![,;.)\]}}\\]))"""
_VALUE = f"""(?:{_QUOTED}|["']{{0,2}}{_BARE})"""
_ASSIGN = r"""["']{0,2}\]?[ \t]{0,8}(?::=|=>|=|:)[ \t]{0,8}"""
_ARGUMENT = rf"(?:=|[ \t]{{1,8}}){_VALUE}"
_SAME_COMMAND = r"\b(?:[^\n|;&]|(?<=\\)\n){0,200}?[ \t]"

_PLACEHOLDER = (
    r"(?i)^(?:[<{\[(/~=]|-[-a-z]*$|--|\.+/|\$\w+(?:[/.:&]|$)|%[a-z_(]|#\{|\w+://|(.)\1*$)"
    r"|^[^a-z0-9]*$"
    r"|\$[{(]|\.\.\.|\*\*\*|xxxx|example|placeholder|redacted|changeme|dummy|\[secret"
    r"|^(?:your|my|test|fake|mock|some|new|old|the)?[_ -]?"
    r"(?:pass(?:wo?r?d)?|pwd|secret|token|(?:api[_-]?)?key)?(?:[_-]here)?$|^your[_ -]"
    r"|^(?:true|false|null|none|undefined|string|required|optional|argument|parameter|postgres|root|admin)$"
)
_CODE = r"[A-Za-z_][\w.?!]*(?:[(\[<].*|\.[A-Za-z_]\w*!?)|[A-Z]+(?:_[A-Z0-9]+)+"


def _is_literal(value: str) -> bool:
    return bool(re.match(r"[A-Z][a-z].*\d", value)) or not re.fullmatch(_CODE, value)


def _is_one_word(value: str) -> bool:
    return len(value) >= 8 and " " not in value and _is_literal(value)


def _is_unusual(value: str) -> bool:
    """Prose and code put plain words and names where a password could stand."""
    is_mixed = re.search(r"[\d!@#$%^&*+]", value) and re.search("[A-Za-z]|^[0-9]+$", value)
    return len(value) >= 6 and bool(is_mixed) and " " not in value and _is_literal(value)


def _is_strong(value: str) -> bool:
    """After a word that has other meanings too."""
    return _is_unusual(value) and len(value) >= 8 and bool(re.search(r"[a-z].*\d|\d.*[a-z]", value))


def _is_token(value: str) -> bool:
    is_long = len(value) >= 12 and _is_unusual(value) and not value.isdigit()
    return is_long or bool(re.fullmatch(r"(?=.*[a-z][A-Z]{2})[A-Za-z+/]{12,}=*", value))


class _Rule(Struct, frozen=True):
    id: str
    keyword: str  # its pattern is compiled only once this has been seen
    rest: str  # what follows the keyword
    accepts: Callable[[str], bool]


def _rules(id: str, keywords: str, rest: str, accepts: Callable[[str], bool]) -> list[_Rule]:
    return [_Rule(id, keyword, rest, accepts) for keyword in keywords.split()]


_PASSWORDS = "password passwd passphrase _pass _pwd"
_TOKENS = "secret token api_key api-key apikey secret_key access_key"
_RULES = (
    *_rules(
        "url-password", "://",
        r"""[^\s:/@"']{0,64}:(?P<bare>[^\s/"']{6,128})@[\w\[]""", lambda _: True,
    ),
    *_rules(
        "authorization-header", "authorization",
        r"""["']{0,2}\]?[ \t]*[:=,][ \t]*["']{0,2}(?:[a-z-]{3,10} +)?(?P<bare>[\w+/=.~:|-]{8,})""",
        lambda value: _is_unusual(value) or _is_token(value),
    ),
    *_rules("authorization-header", "authorization", r": basic (?P<bare>[\w+/=]{8,})",
            lambda value: not value[1:].islower()),
    *_rules("url-password", "://", r"(?P<bare>[\w-]{20,200})@\w", _is_token),
    *_rules("authorization-header", "bearer", r" (?P<bare>[\w+/=.~-]{16,})", _is_token),
    *_rules("cookie-header", "cookie:", r""" ?(?P<bare>[\w.-]{1,64}=[^\n"']{12,})""",
            lambda value: any(map(_is_token, re.split("[=; ]", value)))),
    *_rules("password-flag", "-password -passwd -passphrase --pass", f"={_VALUE}", _is_literal),
    *_rules("password-flag", "-password -passwd -passphrase --pass", _ARGUMENT, _is_unusual),
    *_rules("password-flag", "--password", _ARGUMENT, _is_one_word),
    *_rules("password-flag", "mysql mysqldump mysqladmin mariadb",
            f"{_SAME_COMMAND}-p{_VALUE}", _is_literal),
    *_rules("password-flag", "sshpass", f" +-p ?{_VALUE}", _is_literal),
    *_rules("password-flag", "login mongo mongosh sqlcmd",
            f"{_SAME_COMMAND}-p {_VALUE}", _is_unusual),
    *_rules("password-flag", "redis-cli", f"{_SAME_COMMAND}-a {_VALUE}", _is_literal),
    *_rules("password-flag", "curl",
            rf"""{_SAME_COMMAND}(?:-u|--user)[ =]?["']{{0,2}}[\w.@-]{{0,64}}:{_VALUE}""",
            _is_literal),
    *_rules("password-flag", "-storepass -keypass --pw", _ARGUMENT, _is_unusual),
    *_rules("password-flag", "-pass -passin -passout", f" pass:{_VALUE}", _is_literal),
    *_rules("password-flag", "smbclient", rf"{_SAME_COMMAND}-u ?[\w.\\/-]{{1,64}}%{_VALUE}",
            _is_literal),
    *_rules("password-flag", "echo",
            rf" (?:-n )?{_VALUE} ?\| ?(?:sudo -s\b|[^\n|;&]{{0,200}}--password-stdin)",
            _is_literal),
    *_rules("token-flag", "-token -secret -api-key -apikey", _ARGUMENT, _is_token),
    *_rules("password", _PASSWORDS, _ASSIGN + _VALUE, _is_unusual),
    *_rules("password", "password passwd", f"{_ASSIGN}(?:{_QUOTED})", _is_one_word),
    *_rules("password", "password", f" is:? `?{_VALUE}", _is_unusual),
    *_rules("password", "pass pwd", f"(?<![a-z]pass)={_VALUE}", _is_strong),
    *_rules("password", "password", f" (?:{_QUOTED})", _is_unusual),  # as in SQL
    *_rules("password", "password", r">(?P<bare>[^\s<>]{6,200})</", _is_unusual),
    *_rules("password", "login", rf" \S{{1,64}}\s{{1,9}}password {_VALUE}", _is_unusual),  # .netrc
    *_rules("password", "identified", f" by {_VALUE}", _is_unusual),
    *_rules("token", "secret_access_key", _ARGUMENT, _is_token),
    *_rules("token", "&sig= -signature=", _BARE, _is_token),  # a signed URL
    *_rules("token", _TOKENS, _ASSIGN + _VALUE, _is_token),
)  # fmt: skip
# These keep their case. In an environment variable, even a plain word is the password itself.
_CASED_RULES = (
    *_rules("password", f"{_PASSWORDS} _secret sshpass".upper(), f"={_VALUE}", _is_literal),
    *_rules("password", "_PW _AUTH _CREDENTIALS", f"={_VALUE}", _is_strong),
    *_rules("password", "_PASSWORD", f" {_VALUE}", _is_strong),  # Docker's ENV, or setenv
    *_rules("password", "_PASSWORD", rf""""?\n {{0,40}}value: {_VALUE}""", _is_one_word),
    *_rules("password-flag", "zip", f"{_SAME_COMMAND}-P {_VALUE}", _is_literal),
    *_rules("password-flag", "ldap", f"[a-z]{{3,6}}{_SAME_COMMAND}-w {_VALUE}", _is_literal),
    *_rules("password", "_PASSWORD", f": {_VALUE}", _is_one_word),
    *_rules("token", "_TOKEN API_KEY", f"={_VALUE}", _is_one_word),
)


def find(text: str) -> Iterator[Found]:
    for rules, searched in ((_RULES, text.lower()), (_CASED_RULES, text)):
        for rule in rules:
            if rule.keyword not in searched:
                continue
            for match in re.finditer(rule.keyword + rule.rest, searched):
                start, end = match.span(match.lastgroup or 0)
                value = text[start:end]
                if rule.accepts(value) and not re.search(_PLACEHOLDER, value):
                    yield Found(start, end, rule.id)
