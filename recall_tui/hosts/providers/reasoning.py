"""The size of reasoning that a file holds only in encrypted form, with at most a summary.

Each function gives the raw tokens that the model reads beyond the readable text.
"""

# Fitted to the usage records of public sessions, on models with and without readable thinking.
_SIGNATURE_ENVELOPE = 290  # characters
_TOKENS_PER_SIGNATURE_CHAR = 0.172
_ENCRYPTED_ENVELOPE = 650  # bytes, by the estimate in OpenAI's own client
_SHORTEST_ENCRYPTED = 100  # characters; anything less was stripped from the file
_TYPICAL_TOKENS = 100
_PROSE_BYTES_PER_TOKEN = 4.7


def behind_signature(signature: str, text: str) -> int:
    """Claude's signature holds the whole of its thinking."""
    whole = round((len(signature) - _SIGNATURE_ENVELOPE) * _TOKENS_PER_SIGNATURE_CHAR)
    return max(0, whole - _prose_tokens(text))


def behind_encryption(encrypted: str, text: str) -> int:
    """For an item of the Responses API."""
    whole = (len(encrypted) * 3 // 4 - _ENCRYPTED_ENVELOPE) // 4
    if len(encrypted) < _SHORTEST_ENCRYPTED:
        whole = _TYPICAL_TOKENS
    return max(0, whole - _prose_tokens(text))


def behind_either(signature: str, text: str) -> int:
    """A host may keep a whole Responses item, as JSON, where Claude has its signature."""
    if not signature.startswith("{"):
        return behind_signature(signature, text)
    encrypted = signature.partition('"encrypted_content":"')[2].partition('"')[0]
    return behind_encryption(encrypted, text)


def _prose_tokens(text: str) -> int:
    return round(len(text.encode()) / _PROSE_BYTES_PER_TOKEN)
