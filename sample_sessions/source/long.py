"""A day in Claude Code: one host compaction, blocks of three tiers, and a context filling again."""

import os
from pathlib import Path

from recall_tui import open_session

from parcel import Parcel
from recorders import Claude

CWD = "/home/dev/parcel-api"
SESSION, REFRESH, TOKENS, MIDDLEWARE = (f"src/auth/{name}.ts" for name in ("session", "refresh", "tokens", "middleware"))
REPORT = "docs/incidents/2026-03-11-logouts.md"
LOAD = "k6 run load/login.js"
TEST = "npm test -- --reporter=verbose"
SECONDS = {"k6 run": 92, "npm test": 14, "scripts/repeat": 150, "scripts/ci-log": 110, "scripts/deploy": 140}


class Day(Claude):
    def __init__(self, path):
        super().__init__(path, CWD, "2026-03-11T08:42:00")
        self.project = Parcel()
        self.compressed = 0
        # Found where its host keeps it, a session is named by its id and not by this path.
        hosted = Path(os.environ["CLAUDE_CONFIG_DIR"], "projects", CWD.replace("/", "-"))
        hosted.mkdir(parents=True)
        (hosted / f"{self.session}.jsonl").symlink_to(path.absolute())

    def bash(self, command, output, failed=False, **said):
        output = f"Exit code 1\n{output}" if failed else output
        seconds = sum(took for words, took in SECONDS.items() if words in command) or 1
        self.call("Bash", {"command": command}, output, failed=failed, seconds=seconds, **said)

    def read(self, path, text=None, **said):
        lines = enumerate((text or self.project.files[path]).splitlines(), 1)
        numbered = "\n".join(f"{number:6}\t{line}" for number, line in lines)
        self.call("Read", {"file_path": path if path[0] == "/" else f"{CWD}/{path}"}, numbered, **said)

    def grep(self, pattern, **said):
        arguments = {"pattern": pattern, "output_mode": "content", "-n": True}
        self.call("Grep", arguments, self.project.grep(pattern), **said)

    def write(self, path, text=None, **said):
        arguments = {"file_path": f"{CWD}/{path}", "content": text or self.project.files[path]}
        self.call("Write", arguments, f"File created successfully at: {CWD}/{path}", **said)

    def edit(self, path, old, new, **said):
        self.project.edit(path, old, new)
        arguments = {"file_path": f"{CWD}/{path}", "old_string": old, "new_string": new}
        self.call("Edit", arguments, f"The file {CWD}/{path} has been updated.", **said)

    def todos(self, items, done):
        """The first `done` items are ticked off, and the next is in progress."""
        statuses = ["completed"] * done + ["in_progress"] + ["pending"] * len(items)
        todos = [{"content": item, "status": status} for item, status in zip(items, statuses, strict=False)]
        self.call("TodoWrite", {"todos": todos}, "Todos have been modified successfully.")

    def block(self, of=None):
        """Compress what has been said since the last block, or else the blocks `of`."""
        session = open_session(self.path, count=True)
        target = of or f"m{self.compressed + 1}..m{self.messages}"
        self.context -= session.compress(target, writer="digest", force=True).saved
        session.write(force=True)
        self.cached, self.compressed = self.overhead, self.messages


def record(path):
    day = Day(path)
    for chapter in (triage, reproduce, diagnose, fix_pool, fix_race, harden, measure, ship, flaky, roll_out, forget):
        chapter(day)
    day.title("Fix login timeouts under load")


def triage(day):
    parcel = day.project
    day.user(
        "Since Tuesday's deploy, support gets about 40 tickets a day: the dashboard hangs for 30 "
        "seconds and then drops people on the login page. Can you find out why? Start with prod.",
        at="08:43",
    )
    day.title("Fix login timeouts under load")
    timeout = [
        "ERROR session rejected: Error: timeout exceeded when trying to connect",
        "    at async issueTokens (src/auth/tokens.ts:27:3)",
        "    at async refreshTokens (src/auth/refresh.ts:30:18)",
    ]
    day.bash(
        "kubectl logs deploy/parcel-api --since=15m", parcel.requests(70, "08:31", timeout, 504),
        say="I'll start with the last quarter of an hour of logs.",
    )  # fmt: skip
    replica = [
        "ERROR session rejected: ReplyError: READONLY You can't write against a read only replica.",
        "    at async saveSession (src/auth/session.ts:40:3)",
        "    node=sessions-cache-002:6379 command=set failover=fo-7c41e9",
    ]
    day.bash(
        "kubectl logs deploy/parcel-api --previous --tail=40", parcel.requests(36, "03:12", replica, 401),
        say="Requests stall for exactly 30 s in the token refresh. One pod restarted overnight, too.",
    )  # fmt: skip
    day.bash(
        "git log --oneline -4",
        "e41b7a9 Load the dashboard's panels in parallel\n9c02d5f Rotate refresh tokens on every use\n"
        "77a13c0 Add pickup windows for Austria\nb5e8f21 Bump fastify to 5.3",
    )
    day.say(
        "There are two separate things in the logs.\n\n"
        "1. **All day:** requests wait 30 s for a database connection inside `refreshTokens`. "
        "That matches the tickets, and Tuesday's deploy added token rotation (`9c02d5f`).\n"
        "2. **Once, at 03:12:** a burst of Redis write errors during a failover. It cleared itself.\n\n"
        "I suggest we chase the first."
    )
    day.compaction(
        "Earlier in this session: dashboard users hang for 30 s and are then logged out, about 40 "
        "tickets a day since Tuesday.\n\n"
        "- Production logs show requests timing out while waiting for a database connection in "
        "`refreshTokens` (src/auth/refresh.ts).\n"
        "- Suspects from Tuesday's deploy: 9c02d5f (refresh token rotation) and e41b7a9 (the "
        "dashboard loads its panels in parallel).\n"
        "- An unrelated cache error occurred once overnight, and was set aside.\n\n"
        "Next: reproduce it locally."
    )
    day.compressed = day.messages


def reproduce(day):
    day.user("Reproduce it locally before you change anything.", at="09:26")
    day.read(MIDDLEWARE, say="First, the path that a request takes.")
    day.read(SESSION)
    day.write("load/login.js", say="I'll imitate the dashboard: four requests at once on one cookie.")
    day.bash(LOAD, day.project.load_test(0, "48ms"))
    day.bash(
        f"ACCESS_TTL_SECONDS=70 docker compose up -d api && {LOAD}",
        day.project.load_test(18.42, "30.01s"), failed=True,
        say="It passes, but no token expires within 90 s. Again, with short-lived tokens.",
    )  # fmt: skip
    waiting = ["ERROR session rejected: Error: timeout exceeded when trying to connect"]
    day.bash("docker compose logs api --tail=480", day.project.requests(479, "09:34", waiting, 504))
    day.say("Reproduced: with 40 users, 18% of requests fail and p95 is 30.01 s, as in production.")
    day.block()


def diagnose(day):
    day.user("Good. So where do the connections go?", at="09:48")
    day.read(REFRESH)
    day.read(TOKENS)
    day.read("src/db/pool.ts")
    rows = "\n".join(
        f" {4120 + 3 * at} | idle in transaction | 00:00:{27 - at // 4} | UPDATE refresh_tokens SET used_at" for at in range(10)
    )
    day.bash(
        "psql -c 'select pid, state, now() - xact_start as age, query from pg_stat_activity'",
        f" pid  |        state        |   age    | query\n{'-' * 72}\n{rows}\n(10 rows)",
        think="refreshTokens holds a client and then calls issueTokens, which uses pool.query. Ten "
        "refreshes at once would hold all ten clients while each waits for an eleventh.",
        say="I suspect the pool deadlocks on itself. Let me look while the test runs.",
    )
    day.grep(r"pool\.(query|connect)")
    day.say(
        "The pool deadlocks on itself. `refreshTokens` holds one connection for its transaction, "
        "and `issueTokens` asks for a second. Ten refreshes at once hold all ten, until the 30 s "
        "timeout. A larger pool would only move the threshold."
    )
    day.block()
    day.block(of="b1..b2")


def fix_pool(day):
    day.user("Makes sense. Fix it, and don't touch the pool size.", at="10:14")
    day.edit(
        TOKENS, "  familyId: string = randomUUID(),\n",
        '  familyId: string = randomUUID(),\n  db: Pick<typeof pool, "query"> = pool,\n',
        say="The insert belongs in the caller's transaction anyway.",
    )  # fmt: skip
    day.edit(TOKENS, "await pool.query(", "await db.query(")
    day.edit(REFRESH, "row.device_id, row.family_id);", "row.device_id, row.family_id, client);")
    day.bash(LOAD, day.project.load_test(6.1, "61ms"), failed=True)
    reused = ["WARN  refresh token reused, revoking family"]
    day.bash("docker compose logs api --tail=480", day.project.requests(479, "10:20", reused, 401))
    day.say(
        "The hang is gone (p95 61 ms), but 6% of requests still get a 401. Parallel requests all "
        "present the same refresh token, and the second looks like theft."
    )
    day.block()


def fix_race(day):
    day.user("Security signed off on reuse detection, so no grace period. Find another way.", at="10:55")
    day.write("src/auth/single-flight.ts", say="Then only one request may refresh, across all pods.")
    day.edit(
        SESSION, "    session.tokens = await refreshTokens(session.tokens.refresh);\n",
        "    const stored = async () => (await loadSession(id))!.tokens;\n"
        "    const rotate = async () => {\n"
        "      const tokens = await stored();\n"
        "      if (tokens.refresh !== session.tokens.refresh) return tokens;\n"
        "      const fresh = await refreshTokens(tokens.refresh);\n"
        "      await saveSession({ ...session, tokens: fresh });\n"
        "      return fresh;\n"
        "    };\n"
        "    session.tokens = await singleFlight(id, rotate, stored);\n",
    )  # fmt: skip
    day.bash(
        "npx tsc --noEmit",
        "src/auth/session.ts(69,28): error TS2304: Cannot find name 'singleFlight'.", failed=True,
    )  # fmt: skip
    day.edit(
        SESSION,
        'from "./refresh";\n',
        'from "./refresh";\nimport { singleFlight } from "./single-flight";\n',
    )
    day.bash(LOAD, day.project.load_test(0, "74ms"))
    day.bash("docker compose logs api --tail=480", day.project.requests(480, "11:02"))
    day.say("No failures now, at a p95 of 74 ms. Reuse detection is unchanged.")
    day.block()
    day.block(of="b4..b5")
    day.block(of="b3..b6")


def harden(day):
    day.user("Why did a database timeout log people out at all? That should be a 503. Add tests too.", at="12:22")
    day.read(MIDDLEWARE)
    day.edit(
        MIDDLEWARE, "  } catch (error) {\n",
        "  } catch (error) {\n    if ((error as { status?: number }).status !== 401) {\n"
        '      log.error({ err: error, reqId: request.id }, "session store unavailable");\n'
        '      return reply.code(503).header("retry-after", "1").send({ error: "try_again" });\n    }\n',
        say="The middleware clears the cookie on any error. Only a real rejection should.",
    )  # fmt: skip
    day.write("test/auth/session.test.ts")
    day.bash(TEST, day.project.tests())
    day.say("An outage now answers 503 and keeps the cookie. Four new tests; all 220 pass.")
    day.block()


def measure(day):
    explain = "psql $STAGING -c \"explain analyze select * from refresh_tokens where token_hash = 'x'\""
    day.user("Staging has a copy of the prod data. Is the refresh query itself OK there?", at="12:35")
    day.bash(
        explain,
        "Seq Scan on refresh_tokens  (cost=0.00..61240.10 rows=1 width=148) (actual time=412.6..412.6 rows=0)\n"
        "  Filter: (token_hash = 'x'::text)\n  Rows Removed by Filter: 1904417\nExecution Time: 412.688 ms",
    )
    day.write(
        "migrations/0042_refresh_token_hash.sql",
        "-- no-transaction\nCREATE UNIQUE INDEX CONCURRENTLY refresh_tokens_hash ON refresh_tokens (token_hash);\n",
        say="No: it scans 1.9 million rows, which is why refreshes overlapped so often.",
    )
    day.bash(
        f"DATABASE_URL=$STAGING npm run migrate && {explain}",
        "applied 0042_refresh_token_hash.sql (6.2 s)\n"
        "Index Scan using refresh_tokens_hash on refresh_tokens  (cost=0.55..8.57 rows=1 width=148)\n"
        "Execution Time: 0.071 ms",
    )
    day.bash("kubectl -n staging logs deploy/parcel-api --tail=400", day.project.requests(400, "12:40"))
    day.bash(f"API=$STAGING_API {LOAD}", day.project.load_test(0, "39ms"))
    day.say("The lookup went from 413 ms to 0.07 ms. On staging the load test's p95 is 39 ms.")
    day.block()
    day.block(of="b8..b9")


def ship(day):
    day.user("Looks good. Review your own diff and open a PR.", at="12:52")
    day.bash("git diff", day.project.diff())
    day.bash(f"npm run lint && {TEST}", day.project.tests())
    day.bash(
        "git add -A && git commit -m 'Stop token refreshes from deadlocking the pool' && gh pr create --fill",
        "[fix/login-timeout a83f1c6] Stop token refreshes from deadlocking the pool\n 8 files changed\n"
        "Creating pull request for fix/login-timeout into main\n\nhttps://git.example.com/parcel/api/pull/812",
    )
    day.project.commit()
    day.say("Opened pull request 812. Migration 0042 has to run before the deploy.")
    day.block()


def flaky(day):
    parcel = day.project
    day.user("CI is red on the PR, but it's green on my machine. Flaky?", at="14:38")
    day.bash(
        "gh run view --log > /tmp/ci.log; wc -l /tmp/ci.log",
        f"{len((log := parcel.ci_log()).splitlines())} /tmp/ci.log",
    )
    day.read("/tmp/ci.log", log)
    day.bash(
        TEST,
        parcel.tests(),
        say="One failure: `stays logged in across the next refresh` got a 401.",
    )
    day.read(
        "package-lock.json",
        parcel.lock_file(),
        say="It passes here. CI might have another ioredis.",
    )
    day.bash(
        f"taskset -c 0 {TEST}", parcel.tests(failing=True), failed=True,
        think="The versions match. What differs is the machine: the runner has two cores, so "
        "requests interleave differently. One core should make that worse.",
        say="The versions match. I'll try it on one core, as slow as the runner.",
    )  # fmt: skip
    day.say("It fails on one core, so this is a real race and no fault of the test's.")

    day.user("Then don't paper over it with a retry. Find the race.", at="14:50")
    day.read(SESSION)
    day.read("src/auth/single-flight.ts")
    day.read(REFRESH)
    reused = ["WARN  refresh token reused, revoking family"]
    day.bash("docker compose logs api --tail=480", parcel.requests(479, "14:52", reused, 401))
    day.bash(
        "timeout 5 redis-cli monitor | scripts/shorten-values", parcel.redis_monitor(380),
        say="A used token is presented again. I want to see who writes it back.",
    )  # fmt: skip
    day.bash(f"taskset -c 0 {TEST}", parcel.tests(failing=True), failed=True)
    day.grep("saveSession")
    day.read(SESSION)
    day.say(
        "Found it: a **lost update** on the session record.\n\n"
        "| Step | Request A | Request B |\n|---|---|---|\n"
        "| 1 | loads the session (token `h7Tz`) | |\n"
        "| 2 | | rotates, and saves token `Qm4w` |\n"
        "| 3 | saves `lastSeenAt`, with `h7Tz` | |\n\n"
        "At the next refresh the old token looks stolen. A request that only touches the session "
        "must not write the tokens."
    )

    day.user("Nice catch. Fix it, and prove it on one core.", at="15:19")
    day.edit(
        SESSION, "  session.lastSeenAt = clock.now();\n  await saveSession(session);\n",
        "  // Saving the whole record here could put back a token that was just rotated.\n"
        "  session.lastSeenAt = clock.now();\n  await redis\n    .multi()\n"
        "    .expire(key(id), config.session.idleSeconds)\n"
        '    .zadd("sessions:seen", session.lastSeenAt, id)\n    .exec();\n',
    )  # fmt: skip
    day.bash(f"taskset -c 0 {TEST}", parcel.tests())
    day.bash(LOAD, parcel.load_test(0, "36ms"))
    day.bash("docker compose logs api --tail=480", parcel.requests(480, "15:26"))
    day.bash("git diff", parcel.diff())
    runs = "\n".join(f"run {at:2}: 4 passed" for at in range(1, 31))
    day.bash("taskset -c 0 scripts/repeat 30 npx vitest run test/auth", runs)
    day.say("Fixed. The auth tests passed 30 times running on one core, and the load test is clean.")

    day.user("Push it, make sure CI is green, and draft the incident report.", at="15:41")
    log = parcel.ci_log(failing=False)
    day.bash(
        "git commit -am 'Touch a session without saving its tokens' && git push -q && scripts/ci-log > /tmp/ci.log",
        "[fix/login-timeout 5d0e7b2] Touch a session without saving its tokens\n"
        " 1 file changed, 6 insertions(+), 1 deletion(-)\nRun 20417 finished in 1m48s",
    )
    day.read("/tmp/ci.log", log)
    day.write(REPORT, say="CI is green. Now the report.")
    day.bash("redis-cli --scan --pattern 'flight:*' | wc -l", "0", say="One last check, that no lock is left behind.")
    day.say("The fix is pushed and CI is green. The report is drafted, but for one gap: last night's Redis error.")


def roll_out(day):
    parcel = day.project
    steps = [
        "Deploy the branch to staging", "Run the load test there", "Read each pod's log",
        "Add the results to the report", "Name last night's Redis error in the report",
    ]  # fmt: skip
    day.user("First try it on staging, with all four pods. I want every pod's log checked.", at="16:02")
    day.todos(steps, done=0)
    day.bash("scripts/deploy staging --replicas 4", 'deployment "parcel-api" successfully rolled out')
    day.bash(f"API=$STAGING_API {LOAD}", parcel.load_test(0, "41ms"))
    day.todos(steps, done=2)
    for pod in range(4):
        day.bash(f"kubectl -n staging logs parcel-api-{pod} --tail=480", parcel.requests(480, "16:06"))
    day.edit(
        REPORT, "## Still to do\n",
        "On staging with four pods, no request failed and p95 was 41 ms.\n\n## Still to do\n",
        say="No pod logged a reused token or a timeout.",
    )  # fmt: skip
    day.todos(steps, done=4)
    day.say("Staging is clean on all four pods, at a p95 of 41 ms. The report lacks only the Redis error.")


def forget(day):
    day.user("You saw that one this morning. What was the exact error, and on which node?", at="16:31")
    day.say(
        "I no longer have it. My summary of this morning says only that a cache error occurred "
        "overnight, and that pod's log has been rotated since. If you can put the original output "
        "back in front of me, I'll quote it."
    )
