"""What looks like a credential is listed, and is repeated by nothing that we write."""

import json
import tomllib

import pytest

from recall_tui import open_session
from recall_tui.session.compaction import recap_of
from recall_tui.session.handoff import write_handover
from recall_tui.store.masking import keys, masked
from recall_tui.store.masking.detection import find
from recall_tui.store.settings import user_file
from tests.support.builders import Ask, Step, log
from tests.support.leaks import KEY, STORY
from tests.support.shapes import BY_NAME

RANDOM = "q8Zr2mXv91LpTw4kHn7Yc3Bd6Fg0Js5A"
BODY = "\n".join(RANDOM[at:] + RANDOM[:at] + RANDOM[::-1] for at in range(6))
PEM = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{BODY}\n-----END RSA " + "PRIVATE KEY-----"
LONG = "sk-ant-" + f"api03-{(RANDOM * 3)[:93]}AA"


@pytest.fixture
def save(tmp_path):
    def saved(story=STORY):
        (path := tmp_path / "session.jsonl").write_bytes(BY_NAME["pi"].content(story))
        return path

    return saved


@pytest.mark.parametrize(
    ("text", "rule", "value"),
    [
        (f"token: {KEY}", "github-pat", KEY),
        (f"é export KEY={LONG}\n", "anthropic-api-key", LONG),
        (f'DB_PASSWORD = "{RANDOM}"', "generic-api-key", RANDOM),
        ("postgres://baker:Xk29fjq8w@db/loaves", "url-password", "Xk29fjq8w"),
        (PEM, "private-key", PEM),
    ],
    ids=range(5),
)
def test_a_credential_is_found_once_under_its_own_rule(text, rule, value):
    (found,) = find(text)
    assert (found.rule, found.value) == (rule, value)
    assert value[:5] not in f"{found.masked} {found!r}"


@pytest.mark.parametrize(
    "key",
    [
        *(prefix + RANDOM * 2 for prefix in ("sk-" "ant-oat01-", "sk-" "proj-")),
        *(prefix + RANDOM for prefix in ("gs" "k_", "xa" "i-", "sk" "-", "ya" "29.", "1/" "/0")),
        "sk-" "or-v1-" + "3fa9c1d2e7b40586" * 4,
        "sk-" "ant-oat01-" + "-".join(RANDOM[at : at + 9] for at in range(9)),
        "3fa9c1d2e7b40586" * 2 + f".{RANDOM[:16]}",
        "AQ" f".Ab8{RANDOM}",
        "AI" f"za{RANDOM}k-3",
        "gl" f"pat-{RANDOM}",
        "ey" f"J{RANDOM}.eyJ{RANDOM * 200}.{RANDOM}",
    ],
    ids=lambda key: key[:9],
)  # fmt: skip
@pytest.mark.parametrize("around", ["./ask {}", "Try ({}), or not.", '"one\\n{}\\n"', "用{}吧"])
def test_a_providers_key_is_masked_wherever_it_stands(key, around):
    assert masked(around.format(key)) == around.format("[secret]")


@pytest.mark.parametrize(
    ("around", "value"),
    [
        ("PGPASSWORD={} psql", "orchard"),
        ("export DB_PASS='{}'", "two words"),
        ("deploy --password {} --now", "Qu1nce!tart"),
        ("deploy --password={}", "quincetart"),
        ("mysql -u root -p{} shop", "Qu1nce"),
        ("sshpass -p '{}' ssh host", "quincetart"),
        ("docker login -u me -p {} registry", "Qu1ncetart"),
        ("curl -s \\\n  -u me:{} https://host", "Qu1ncetart"),
        ('curl -H "Authorization: Bearer {}" host', RANDOM),
        ("> authorization: Basic {}", "dXNlcjpwYXNzd29yZA=="),
        ("X-Api-Key: {}", "3fa9c1d2e7b40586"),
        ("Cookie: {}", f"theme=dark; sid={RANDOM}"),
        ('{{\\"password\\": \\"{}\\"}}', "Qu1nce#tart"),
        ("  password: {}\n  port: 5432", "hunter2!"),
        ("Server=db;Password={};Database=shop", "Qu1nce"),
        ("redis://:{}@cache", "p@ssw0rd"),
        ('{{"password": "{}"}}', "swordfish"),
        ("MYSQL_ROOT_PASSWORD: {}", "quincetart"),
        ("deploy --password {}", "quincetart"),
        ("Proxy-Authorization: Basic {}", "YWJjOmRlZmdoaWpr"),
        ("password=${{X}}&db_password={}&port=1", "Qu1nce!x"),
        ("DB_PASSWORD={}", "My.Pass(1"),
        ("--password '{}'", "$ecr3t!x"),
        ("git clone https://{}@host/loaves", RANDOM),
        ("The password is {}.", "Qu1nce-tart"),
        ("echo '{}' | sudo -S ls", "quincetart"),
        ("echo {} | docker login -u me --password-stdin", "quincetart"),
        ("openssl pkcs12 -passin pass:{} -in a.p12", "quincetart"),
        ("keytool -list -storepass {}", "Qu1ncetart"),
        ("zip -r -P {} a.zip .", "quincetart"),
        ("ldapsearch -x -w {} uid=me", "quincetart"),
        ("smbclient //host/a -U me%{}", "quincetart"),
        ("Server=db;Uid=me;Pwd={};", "Qu1ncetart"),
        ("PASS={} ./deploy", "Qu1ncetart"),
        ("SSHPASS={} sshpass -e ssh host", "quincetart"),
        ("REDISCLI_AUTH={}", "Qu1ncetart"),
        ("ENV DB_PASSWORD {}", "Qu1ncetart"),
        ("- name: DB_PASSWORD\n  value: {}", "quincetart"),
        ("machine host login me password {}", "Qu1ncetart"),
        ("<password>{}</password>", "Qu1ncetart"),
        ("ALTER USER me WITH PASSWORD '{}';", "Qu1ncetart"),
        ("aws configure set aws_secret_access_key {}", RANDOM),
        ("https://host/a?sv=2&sig={}&sp=r", RANDOM),
    ],
)
def test_a_password_is_known_by_its_place(around, value):
    assert masked(around.format(value)) == around.format("[secret]")


@pytest.mark.parametrize("colour", ["\x1b[01;31m\x1b[K", "\\u001b[0m"])
def test_colour_codes_do_not_hide_a_key(colour):
    text = f"found {colour}{KEY[:4]}{colour}{KEY[4:]}{colour} here"
    assert [one.value for one in find(text)] == [KEY]
    assert masked(text) == f"found {colour}[secret]{colour} here"
    assert masked(f"found{colour}{LONG}") == f"found{colour}[secret]"


@pytest.mark.parametrize("secret", [KEY, LONG, PEM], ids=["short", "long", "lines"])
def test_a_cut_leaves_no_part_of_a_key(secret):
    cuts = {masked(f"Use {secret} now", 4 + kept).strip() for kept in range(1, len(secret))}
    assert cuts == {"Use [secret]"}


def test_a_private_key_is_masked_without_its_end_and_lines_keep_their_numbers():
    numbered = "\n".join(f"{n:6}\t{line}" for n, line in enumerate(PEM.split("\n")[:4], 1))
    assert masked(f"{numbered}\nand so on").split("\n") == [
        "     1\t[secret]",
        "",
        "",
        "",
        "and so on",
    ]


def test_a_secret_is_masked_where_it_recurs_unless_it_is_a_plain_word():
    text = "A_PASS=Qu1nce B_PASS=orchard; bad login Qu1nce in orchard"
    assert masked(text) == "A_PASS=[secret] B_PASS=[secret]; bad login [secret] in orchard"
    assert masked(f"cut: {RANDOM[:20]}…", known=[RANDOM]) == "cut: [secret]…"


@pytest.mark.filterwarnings("error")
def test_every_pinned_rule_compiles():
    rules = list(filter(None, map(keys._parsed, keys._rules()[0])))
    allowed = (regex for rule in rules for one in rule.allowlists for regex in one.regexes)
    assert len([keys._compiled(regex) for regex in {*allowed, *(r.regex for r in rules)}]) > 200


def test_each_pinned_rule_is_found_by_the_keywords_that_its_file_gives():
    rules = tomllib.loads("[[rules]]\n".join(keys._gitleaks()))["rules"]
    found = [keys._keywords_in(table) for table in keys._gitleaks()[1:]]
    assert found == [rule.get("keywords", []) for rule in rules]


def test_ordinary_text_is_no_credential():
    text = """commit 3fa9c1d2e7b43fa9c1d2e7b43fa9c1d2e7b43fa9
        api_key = os.environ["API_KEY"]; token = "${GITHUB_TOKEN}"
        password: string; password = form.password1; token = make_token(user2); max_tokens=128000
        DB_PASSWORD=$SECRET PWD=/srv/app OLDPWD=/srv --password <password> mysql -u root -p shop
        Authorization: Bearer YOUR_TOKEN; sk-ant-api03-xxxxxxxxxxxxxxxxxxxx; the password is wrong
        hf_hub_download_with_retries2 task-3fa9c1d2e7b43fa9c1d2e7b4 API_PASSWORD=[secret]
        PASS: test_oven_2_is_hot; --- PASS: TestOven2 (0.01s); pass=128000 bypass=cache4all
        unzip -p loaves2.zip; USE_AUTH=true; echo "$TOKEN" | docker login --password-stdin
        postgres://user:password@localhost:5432/db https://example.org:8080/@me \ud800"""
    assert find(text) == []


def test_secrets_lists_each_with_its_messages_even_when_hidden(save, recall):
    path = save()
    open_session(path).discard("call_2", force=True)
    printed = recall("secrets", path, "--json").stdout
    shown = "ghp_… (40 characters)"
    assert json.loads(printed) == {
        "secrets": [{"rule": "github-pat", "masked": shown, "ids": ["m5", "m9"]}]
    }
    assert shown in recall("secrets", path).stdout


@pytest.mark.parametrize("asks", ["explore call_2 Why?", "compress m4..m6 --force"])
def test_a_model_is_sent_no_password_that_only_another_message_marks(save, recall, tmp_path, asks):
    marked = Step("The settings.", "call_1", "cat .env", "DB_PASSWORD=Qu1nce-tart")
    bare = Step("Logging in.", "call_2", "./login", f"Error: Qu1nce-tart is wrong\n{log(2) * 9}")
    path, asked = save([Ask("Log in."), marked, bare, Step("It fails.")]), tmp_path / "asked"
    user_file().parent.mkdir(parents=True, exist_ok=True)
    user_file().write_text(json.dumps({"model": {"command": f"tee -a {asked}"}}))
    command, *arguments = asks.split()
    recall(command, path, *arguments)
    assert "Error: [secret] is wrong" in asked.read_text()
    assert "Qu1nce" not in asked.read_text()


@pytest.mark.parametrize("command", ["secrets", "redact"])
def test_a_secret_in_the_latest_sessions_title_is_not_printed(command, save, scratch_home, recall):
    folder = scratch_home / ".pi/agent/sessions/--bakery--"
    folder.mkdir(parents=True)
    save([Ask(f"Use {KEY}"), *STORY[1:]]).rename(folder / "session.jsonl")
    done = recall(command, "latest", input=KEY)
    assert "latest is" in done.stderr
    assert KEY[:12] not in done.stdout + done.stderr


@pytest.mark.parametrize("secret", [KEY, LONG, PEM], ids=["short", "long", "lines"])
@pytest.mark.parametrize("padding", [0, 7, 15, 24, 33, 44, 300])
def test_no_summary_repeats_a_secret_or_the_start_of_one(secret, padding, save):
    before = "word " * padding
    story = [
        Ask(f"Deploy {before}with {secret} now."),
        Step(f"I use {before}{secret}", "call_1", f"deploy {before}'{secret}'", log(1) * 9),
        Step(
            "Again.", "call_2", "pytest", f"{log(2) * 9}\nERROR {before}bad key {secret}\n1 failed"
        ),
        Step(f"It failed because {before}{secret} is wrong."),
        *STORY[-2:] * 4,
    ]
    session = open_session(save(story))
    texts = [write_handover(session).text]
    session.extract("call_2", force=True)
    session.compress("m1..m6", force=True)
    texts += [
        write_handover(session).text,
        recap_of(session),
        repr(session.steps[-1].operations),
        repr(session.steps[0].operations),
    ]
    assert "[secret]" in texts[0]
    assert [text for text in texts if KEY[:10] in text or RANDOM[:8] in text] == []


def test_a_summary_that_someone_gives_is_masked_too(save):
    session = open_session(save())
    session.compress("m2..m7", summary=f"The token is {KEY}.", force=True)
    assert session.view.blocks[0].op.summary == "The token is [secret]."


@pytest.mark.parametrize("form", ["markdown", "html"])
def test_export_masks_unless_told_not_to(form, save, recall):
    path = save([Ask(f"Push with {KEY} now"), *STORY])
    assert KEY in recall("export", path, "--format", form, "--no-mask").stdout
    text = recall("export", path, "--format", form).stdout
    assert KEY[4:12] not in text and "[secret]" in text


@pytest.mark.parametrize("secret", [KEY, LONG, PEM], ids=["short", "long", "lines"])
@pytest.mark.parametrize("padding", [0, 28])
def test_no_title_list_or_hit_has_a_piece_of_a_key(secret, padding, save, scratch_home, recall):
    before = "word " * padding
    story = [
        Ask(f"{before}{secret} is the quince"),
        Step(f"{before}{secret}", "call_1", f"deploy {before}'{secret}'", f"{secret}\nmedlar"),
        *STORY[-2:],
    ]
    folder = scratch_home / ".pi/agent/sessions/--bakery--"
    folder.mkdir(parents=True)
    path = save(story).rename(folder / "session.jsonl")
    commands = [
        ["sessions"], ["usage"], ["status", path], ["timeline", path], ["export", path],
        ["search", path, "quince"], ["search", "medlar", "--scope", "all"],
        ["search", path, secret[-34:]], ["explore", path, "m3", "What comes before medlar?"],
    ]  # fmt: skip
    pieces = {secret[at : at + 8] for at in range(len(secret) - 8)}
    pieces = {one for one in pieces if one.isalnum()}
    for command in commands:
        printed = recall(*command, "--json").stdout
        assert printed and not [one for one in pieces if one in printed], command
    assert secret in recall("show", path, "m1").stdout


def test_a_scripts_title_leaves_out_its_password(save):
    script = "python - <<E\nconnect('orchard', password='Qu1nce-tart')\nE"
    session = open_session(save([Ask("Connect."), Step("", "call_1", script, "ok")]))
    assert session.timeline()[-1].title == "python script: orchard, [secret]"


@pytest.mark.parametrize("scope", ["session", "all"])
def test_search_gives_no_all_clear_while_a_blob_is_missing(scope, save, scratch_home, recall):
    folder = scratch_home / ".pi/agent/sessions/--bakery--"
    folder.mkdir(parents=True)
    story = [
        Ask("Bake."),
        Step("", "call_1", "bake", f"{log(1) * 5}medlar\n{log(2) * 5}"),
        *STORY[-2:],
    ]
    path = save(story).rename(folder / "session.jsonl")
    recall("discard", path, "call_1", "--force", "--write")
    blobs = scratch_home / "recall/blobs"
    away = blobs.rename(scratch_home / "away")
    search = ["search", *[path] * (scope == "session"), "medlar", "--scope", scope]
    for _ in range(2):
        done = recall(*search, "--layers", "literal", expect=1)
        assert "could not be read" in done.stderr and "Nothing found" not in done.stdout
    away.rename(blobs)
    assert "medlar" in recall(*search).stdout
