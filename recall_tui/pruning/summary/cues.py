"""Turns of phrase, in English and Chinese, that rank the agent's sentences.

Which of the user's words are kept never depends on them.
"""

import re

REASONING = re.compile(
    r"(?i)\b(?:because|cause[ds]?|since|(?:issue|problem|bug|fix|reason) (?:is|was)|decided|chose"
    r"|instead|turns out|rather than|so that|found|actually|but|still|not|\w+n't)\b"
    r"|\b(?:looks like|seems|see that)\b"
    r"|因为|原因|决定|改为|改用|问题[是在出]|修复|导致"
)
ANNOUNCEMENT = re.compile(
    r"(?i)(?:\w+[!,.] )?(?:now,? |first,? |next,? )?"
    r"(?:let me|let's|i need to|i should|i['’]ll|i will|i['’]m going to|you're (?:\w+ )?right)\b"
    r"|\w+[!.]$|让我|我先|我来|现在我"
)
# Recorded reasoning can lack its line breaks, which makes "branchThe" look like an identifier.
LOST_LINE_BREAK = re.compile(
    r"(?<=[a-z])(?=(?:The|This|That|These|There|But|So|And|Now|Let|Then|However|Also|Actually|Wait"
    r"|Looking|If|It|We|I)(?:['’]\w+)?,? [a-z`\"])"
)
REVERSAL = re.compile(
    r"(?i)\b(?:revert(?:ed)?|undo|undid|roll(?:ed)? (?:\w+ )?back)\b|撤销|回滚|还原"
)
