"""Claude Code. Beside the modules that hosts have in common:

attachments  what it adds to a conversation by itself
spills       outputs too large to send, which it saves in files
window       its context window
"""
