"""Inputs of `fuzz.py` that once failed."""

from tests.transcript.fuzz import exercise

FINDINGS = {
    "an OpenCode message with no session id": "1a43b7cf0c",
    "an OpenCode export whose header is a message": "04d6d6d600",
    "a Codex header with no payload": "5b757569644ea3f95dd233ff1e43e5b3c8",
    "OpenCode parts that are no list": "bfa2f674db7269c05e61d4b272db2b93f47ee087a0030bdd29cf172545",
    "an OpenCode message with no id": "67252e563fbd1bb50d4b27f1ec",
    "an OpenCode block that starts in another session": "30bda26f6649013d0229c68119",
    "OpenCode messages of two sessions": "9e330ae3f571649bade37c9627cd02a26a19ec10fcee3350b3",
}


def test_an_odd_session_is_refused_or_restores_exactly(tmp_path_factory):
    pointers = set()
    for finding, data in FINDINGS.items():
        print(finding)
        pointers |= exercise(bytes.fromhex(data), tmp_path_factory.mktemp("finding"))
    assert "b" in pointers and pointers & {"o", "i"}, "nothing was compressed, or nothing hidden"
