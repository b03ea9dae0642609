"""The made-up project of the long sample: its files as they change, and what its tools print."""

import base64
import difflib
import json
import random
import re
from pathlib import Path

NOUNS = (
    "shipment",
    "label",
    "pickup",
    "invoice",
    "carrier",
    "rate",
    "webhook",
    "address",
    "return",
)
BEHAVIOURS = (
    "creates a {}", "rejects a {} with no account", "lists each {} once across pages",
    "hides another account's {}", "is idempotent for a repeated {} key", "validates the {} body",
    "updates only the given {} fields", "answers 404 for an unknown {}", "audits a deleted {}",
    "filters by {} status", "rate-limits bulk {} imports", "exports a {} as CSV",
)  # fmt: skip
SESSION_TESTS = (
    "refreshes before expiry", "refreshes once for concurrent requests",
    "stays logged in across the next refresh", "still revokes a stolen token",
)  # fmt: skip
ROUTES = ("/v1/me", "/v1/shipments", "/v1/pickups", "/v1/notifications")
PACKAGES = """abort-controller abstract-logging ajv ajv-formats assertion-error atomic-sleep avvio
cac chai check-error cluster-key-slot cookie debug deep-eql denque dequal es-module-lexer esbuild
estree-walker expect-type fast-decode-uri-component fast-deep-equal fast-json-stringify
fast-querystring fast-redact fast-uri fastify fastify-plugin fastq find-my-way ioredis ipaddr.js
jose json-schema-ref-resolver json-schema-traverse light-my-request lodash.defaults
lodash.isarguments loupe magic-string ms nanoid on-exit-leak-free pathe pathval pg
pg-connection-string pg-int8 pg-pool pg-protocol pg-types pgpass picocolors pino
pino-abstract-transport pino-std-serializers postcss postgres-array postgres-bytea postgres-date
postgres-interval process-warning prom-client quick-format-unescaped real-require redis-errors
redis-parser require-from-string ret reusify rfdc rollup safe-regex2 safe-stable-stringify
secure-json-parse semver set-cookie-parser siginfo sonic-boom source-map-js split2 stackback
standard-as-callback std-env thread-stream tinybench tinyexec tinypool tinyrainbow tinyspy
toad-cache typescript undici-types vite vite-node vitest why-is-node-running xtend zod"""
FAILURE = """\
 FAIL  test/auth/session.test.ts > session > stays logged in across the next refresh
AssertionError: expected 401 to be 200 // Object.is equality

- Expected
+ Received

- 200
+ 401

 ❯ test/auth/session.test.ts:35:62
     33|     await Promise.all(Array.from({ length: 12 }, () => app.get("/v1/me", { cookie })));
     34|     clock.advance(15 * MINUTE);
     35|     expect((await app.get("/v1/me", { cookie })).statusCode).toBe(200);
       |                                                              ^
"""


class Parcel:
    def __init__(self):
        pieces = re.split(r"^=== (.+)\n", Path(__file__).with_suffix(".txt").read_text(), flags=re.M)
        self.files = dict(zip(pieces[1::2], pieces[2::2], strict=True))
        self.committed = dict(self.files)
        self.random = random.Random(7)

    def edit(self, path, old, new):
        assert self.files[path].count(old) == 1, old
        self.files[path] = self.files[path].replace(old, new)

    def commit(self):
        self.committed = dict(self.files)

    def diff(self):
        return "".join(
            f"diff --git a/{path} b/{path}\n"
            + "".join(
                difflib.unified_diff(
                    self.committed[path].splitlines(True), text.splitlines(True),
                    f"a/{path}", f"b/{path}",
                )
            )
            for path, text in self.files.items()
            if text != self.committed[path]
        )  # fmt: skip

    def grep(self, pattern):
        return "\n".join(
            f"{path}:{number}:{line}"
            for path, text in self.files.items()
            for number, line in enumerate(text.splitlines(), 1)
            if re.search(pattern, line)
        )

    def requests(self, count, minute, trouble=None, status=200):
        """The API's log, with the lines of `trouble` two thirds of the way through."""
        lines, second = [], 0.0
        for at in range(count):
            second += self.random.uniform(0, 110 / count)
            time = f"{minute[:3]}{int(minute[3:]) + int(second // 60):02}:{second % 60:06.3f}"
            hit = trouble and 0 <= at - count * 2 // 3 < 6
            if trouble and at == count * 2 // 3:
                lines += [f"{time} {trouble[0]}", *trouble[1:]]
            took = self.random.randint(30_001, 30_040) if hit and status == 504 else self.random.randint(4, 90)
            lines.append(
                f"{time} INFO  req={self.random.getrandbits(24):06x} GET "
                f"{self.random.choice(ROUTES)} {status if hit else 200} {took}ms"
            )
        return "\n".join(lines)

    def tests(self, failing=False):
        names = [
            f"test/{layer}/{noun}.test.ts > {noun} > {behaviour.format(noun)}"
            for layer in ("api", "store")
            for noun in NOUNS
            for behaviour in BEHAVIOURS
        ]
        names[40:40] = [f"test/auth/session.test.ts > session > {name}" for name in SESSION_TESTS]
        lines = [
            f" {'×' if failing and SESSION_TESTS[2] in name else '✓'} "
            f"{re.sub(r' a (?=[ai])', ' an ', name)} {self.random.randint(3, 140)}ms"
            for name in names
        ]
        totals = (
            f"{FAILURE}\n Test Files  1 failed | 18 passed (19)\n      Tests  1 failed | 219 passed (220)"
            if failing
            else " Test Files  19 passed (19)\n      Tests  220 passed (220)"
        )
        head = "> parcel-api@3.8.1 test\n> vitest run\n\n RUN  v3.1.4 /home/dev/parcel-api\n"
        took = f"   Duration  {self.random.uniform(11, 16):.2f}s"
        return "\n".join([head, *lines, "", totals, took])

    def load_test(self, failed, p95):
        lines, done = [], 0
        for second in range(2, 91, 2):
            done += self.random.randint(1, 4 if failed else 7)
            bar = ("=" * (second * 20 // 90) + ">").ljust(21, "-")
            lines.append(f"running ({second:02}s), 40/40 VUs, {done} complete  [{bar}]")
        verdict = "\nERRO[0091] thresholds on metrics 'http_req_failed' have been crossed"
        return "\n".join(lines) + (
            f"\n\n     {'✗' if failed else '✓'} still logged in\n\n"
            f"     checks...............: {100 - failed:.2f}%\n"
            f"     http_req_duration....: med=21ms p(95)={p95}\n"
            f"     http_req_failed......: {failed:.2f}%\n"
            f"     vus..................: 40{verdict if failed else ''}"
        )

    def ci_log(self, failing=True):
        reused = ["WARN  refresh token reused, revoking family"] if failing else None
        steps = [
            "##[group]Run npm ci",
            *(f"npm http cache {name} {self.random.randint(1, 60)}ms (cache hit)" for name in PACKAGES.split()),
            "added 312 packages in 9s", "##[endgroup]", "##[group]Run npm run migrate",
            *(f"applied {at:04}_{noun}s.sql" for at, noun in enumerate(NOUNS, 1)),
            "applied 0042_refresh_token_hash.sql", "##[endgroup]", "##[group]Run npm test",
            *self.tests(failing).splitlines(),
            "##[error]Process completed with exit code 1." if failing else "##[endgroup]",
            "##[group]Service container logs",
            *self.requests(290 if failing else 160, "14:31", reused, 401).splitlines(),
        ]  # fmt: skip
        return "\n".join(f"14:{31 + at // 400}:{at * 0.15 % 60:04.1f}Z {line}" for at, line in enumerate(steps))

    def lock_file(self):
        packages = {
            f"node_modules/{name}": {
                "version": ".".join(str(self.random.randint(1, top)) for top in (8, 14, 6)),
                "integrity": "sha512-" + base64.b64encode(self.random.randbytes(64)).decode(),
                "license": "MIT",
            }
            for name in PACKAGES.split()
        }
        packages["node_modules/ioredis"]["version"] = "5.6.1"
        lock = {
            "name": "parcel-api",
            "version": "3.8.1",
            "lockfileVersion": 3,
            "packages": packages,
        }
        return json.dumps(lock, indent=2)

    def redis_monitor(self, count):
        """A healthy stream, and in it one write that puts an old token back."""
        lines, time = [], 1773241402.0
        for at in range(count):
            time += self.random.uniform(0.0001, 0.02)
            session = f'"session:{self.random.getrandbits(16):04x}"'
            commands = [self.random.choice([f'"get" {session}', f'"set" {session} "{{…}}" "EX" "86400"'])]
            if at == count // 2:
                commands = [
                    '"get" "session:9f2c"', '"set" "flight:9f2c" "1" "PX" "5000" "NX"',
                    '"set" "session:9f2c" "{…refresh:Qm4w…}" "EX" "86400"', '"del" "flight:9f2c"',
                    '"set" "session:9f2c" "{…refresh:h7Tz…}" "EX" "86400"',
                ]  # fmt: skip
            lines += [f"{time:.6f} [0 127.0.0.1:52114] {command}" for command in commands]
        return "\n".join(lines)
