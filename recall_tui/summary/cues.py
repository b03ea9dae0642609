"""The turns of phrase, in English and Chinese, that say what a sentence is for."""

import re

RULE = re.compile(
    r"(?i)\b(?:never(?! mind)|always|must|don['’]?t|do not|make sure)\b"
    r"|不要|不能|不得|不许|必须|务必|一定要|始终|禁止|只能|记住"
)
WISH = re.compile(
    r"(?i)\b(?:only|avoid|remember|instead|prefer|want|keep|please)\b|请|希望|别|保持"
)
# These two are for text in lower case.
REASONING = re.compile(
    r"\b(?:because|cause[ds]?|(?:issue|problem|bug|fix|reason) (?:is|was)|decided|chose|instead"
    r"|turns out|rather than|so that|fixed|must|recommend)\b"
    r"|因为|原因|决定|改为|改用|问题[是在出]|修复|导致"
)
FILLER = re.compile(
    r"(?:\w+[!,.] )?(?:now,? |first,? |next,? )?"
    r"(?:let me|let's|i need to|i should|here's|here is|i understand|i see the|i have a|you're)\b"
    r"|让我|我先|我来|现在我"
)
PENDING = re.compile(
    r"(?i)\b(?:still (?:needs?|fail\w*|open|to)|not yet|remains? to|left to do|next (?:step|is))\b"
    r"|^(?:remaining|todo)\b|还需|尚未|还没|下一步|待办"
)
# A heading or lead-in, with the list under it.
PROPOSALS = re.compile(
    r"^(?! *(?:[-*•]|\d+[.)]) )(?=.{0,120}$).*(?:\b(?:next|remaining|options?|to-?do"
    r"|want|could|should|would you|suggest\w*|recommend\w*)\b|下一步|建议|方案)"
    r".*\n\n?(?: *(?:[-*•]|\d+[.)]) .*\n?)+",
    re.IGNORECASE | re.MULTILINE,
)
