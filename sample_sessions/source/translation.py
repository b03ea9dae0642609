"""A Codex session, mostly in Chinese, in which a recipe app is translated."""

import json

from recorders import Codex

STRINGS = """\
nav.home|Home|首页
nav.search|Search recipes|搜索菜谱
nav.saved|Saved ❤️|收藏 ❤️
nav.list|Shopping list 🛒|购物清单 🛒
home.greeting|What's cooking, {name}? 👩‍🍳|{name}，今天想做点什么？👩‍🍳
home.quick|Ready in 20 minutes ⏱️|20 分钟快手菜 ⏱️
home.season|In season now 🥬|当季食材 🥬
search.hint|A dish or an ingredient|输入菜名或食材
search.none|Nothing found 🤔 Try fewer words.|没有找到 🤔 试试少输几个字
recipe.serves|Serves {count}|{count} 人份
recipe.ingredients|Ingredients|用料
recipe.steps|Method|做法
recipe.start|Start cooking 🔥|开始做菜 🔥
recipe.add|Add all ingredients to the list|把全部用料加入购物清单
recipe.spicy|Spicy 🌶️|辣 🌶️
recipe.allergens|Contains {allergens}|含有{allergens}
timer.left|{minutes} minutes left|还剩 {minutes} 分钟
timer.done|Time's up! 🔔|时间到！🔔
list.empty|Your list is empty 🧺|清单还是空的 🧺
list.share|Share with family 👨‍👩‍👧|分享给家人 👨‍👩‍👧
list.clear|Remove ticked items|清除已买到的
unit.pinch|a pinch|少许
unit.taste|to taste|适量
unit.tbsp|{count} tbsp|{count} 汤匙
review.thanks|Thanks for your review 🎉|感谢你的评价 🎉
error.offline|You're offline. Saved recipes still work.|当前没有网络，已收藏的菜谱仍可查看。"""
DISHES = "番茄炒蛋 麻婆豆腐 红烧肉 清蒸鲈鱼 宫保鸡丁 酸辣汤 蒜蓉西兰花 葱油拌面 鱼香茄子 小笼包 糖醋排骨 凉拌黄瓜"
BUTTON = """\
<script setup lang="ts">
defineProps<{ label: string; busy?: boolean }>();
</script>

<template>
  <button class="action" :disabled="busy" :aria-busy="busy">{{ label }}</button>
</template>

<style scoped>
.action {
  width: 9rem;
  padding: 0.5rem 0.75rem;
  border-radius: 999px;
  white-space: nowrap;
  overflow: hidden;
}
</style>"""


def screenshots(broken):
    lines, failures = ["Running 72 tests using 4 workers", ""], []
    for device in ("phone", "tablet"):
        for dish in DISHES.split():
            for page in ("菜谱页", "做菜模式", "购物清单"):
                name = f"[{device}] › e2e/zh-CN.spec.ts › {page} › {dish}"
                failed = broken and page == "菜谱页" and device == "phone"
                lines.append(f"  {'✘' if failed else '✓'} {len(lines) - 1:2} {name} ({300 + len(lines) * 37 % 600}ms)")
                if failed:
                    failures.append(
                        f"\n  {len(failures) + 1}) {name}\n\n"
                        "    Error: 文字被截断: 「把全部用料加入购物清单」\n"
                        "    Expected: <= 144\n    Received:    200\n"
                        "        at expectNoOverflow (e2e/layout.ts:18:31)"
                    )
    totals = "\n  12 failed\n  60 passed (24.1s)" if broken else "\n  72 passed (21.7s)"
    return "\n".join([*lines, *failures, totals])


def record(path):
    codex = Codex(path, "/home/dev/pantry", "2026-03-05T02:10:00")
    codex.begin()
    rows = [line.split("|") for line in STRINGS.splitlines()]
    english = json.dumps({key: text for key, text, _ in rows}, ensure_ascii=False, indent=2)
    chinese = json.dumps({key: text for key, _, text in rows}, ensure_ascii=False, indent=2)
    slip = "{minutes} 分钟", "{分钟} 分钟"

    codex.user("把菜谱应用翻译成简体中文 🍜 语气自然一点，emoji 都保留")
    codex.shell("cat src/locales/en.json", english, say="我先看看现有的英文文案。")
    added = "\n".join(f"+{line}" for line in chinese.replace(*slip).splitlines())
    codex.patch("Add", "src/locales/zh-CN.json", added)
    codex.shell(
        "npm run i18n:check",
        "❌ zh-CN timer.left: placeholder {minutes} is missing, {分钟} is unknown\n1 error in 26 keys",
        code=1,
    )
    codex.patch(
        "Update", "src/locales/zh-CN.json",
        '@@\n-  "timer.left": "还剩 {分钟} 分钟",\n+  "timer.left": "还剩 {minutes} 分钟",',
        say="我把一个占位符也翻译了，马上改回来。",
    )  # fmt: skip
    codex.shell("npm run i18n:check", "✅ zh-CN: 26 of 26 keys")
    codex.say("26 条文案都翻译好了 ✅ “a pinch” 和 “to taste” 按中文菜谱的习惯译成了「少许」和「适量」。")

    codex.user("手机上有个按钮的字显示不全 😅 跑一下界面测试看看")
    codex.shell("npx playwright test zh-CN", screenshots(broken=True), code=1)
    codex.shell("cat src/components/ActionButton.vue", BUTTON, say="12 个失败都是同一个按钮。")
    codex.patch(
        "Update", "src/components/ActionButton.vue",
        "@@ .action {\n-  width: 9rem;\n+  min-width: 9rem;\n+  max-width: 100%;",
        say="按钮宽度固定为 144px，而 11 个汉字加上内边距需要 200px。",
    )  # fmt: skip
    codex.shell("npx playwright test zh-CN", screenshots(broken=False))
    codex.say("按钮现在会随文字变宽，72 个测试全部通过 🎉")

    codex.user("Thanks! Check the final file, and sum it up in English for the pull request 🙏")
    codex.shell("cat src/locales/zh-CN.json", chinese)
    codex.say(
        "**Add Simplified Chinese 🇨🇳**\n\n"
        "- Translates all 26 strings, with their emoji and placeholders.\n"
        "- `ActionButton` grows with its label: 「把全部用料加入购物清单」 was cut off on phones.\n"
        "- `i18n:check` and all 72 layout tests pass."
    )
