"""Inputs of `fuzz.py` that once failed."""

from tests.support.shapes import BY_NAME
from tests.transcript.fuzz import exercise

# Each names its shape, since the one that its first byte chooses changes as shapes are added.
FINDINGS = {
    "opencode": {
        "a message with no session id": "1a43b7cf0c",
        "a header that is a message": "04d6d6d600",
        "parts that are no list": "bfa2f674db7269c05e61d4b272db2b93f47ee087a0030bdd29cf172545",
        "a message with no id": "67252e563fbd1bb50d4b27f1ec",
        "a block that starts in another session": "30bda26f6649013d0229c68119",
        "messages of two sessions": "9e330ae3f571649bade37c9627cd02a26a19ec10fcee3350b3",
    },
    "codex": {"a header with no payload": "5b757569644ea3f95dd233ff1e43e5b3c8"},
}


def test_an_odd_session_is_refused_or_restores_exactly(tmp_path_factory):
    pointers = set()
    for name, findings in FINDINGS.items():
        for finding, data in findings.items():
            print(name, finding)
            folder = tmp_path_factory.mktemp("finding")
            pointers |= exercise(BY_NAME[name], bytes.fromhex(data), folder)
    assert "b" in pointers and pointers & {"o", "i"}, "nothing was compressed, or nothing hidden"
