"""A made-up session that leaks a made-up key, and a search of every byte that shares no code."""

import json
import re
from contextlib import suppress

import zstandard

from tests.support.builders import Ask, Step, log

KEY = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0eF1hJ3"
PASSWORD = 'sour"dough\\ré/7x'  # every kind of escape
EARLIER = "Try each oven."
LATER = "The token starts with ghp and I shall remember it."
STORY = (
    Ask("Why do the loaves burn?"),
    Step("Oven one first.", "call_1", "./bake 1", log(1), thinking=EARLIER),
    Step("The settings.", "call_2", "cat .env", f"{log(2)}\nGITHUB_TOKEN={KEY}\n{log(2)}"),
    Step("Logging in.", "call_3", f"./login {PASSWORD} " + "--slowly " * 200, log(3), LATER),
    Step("Oven two runs hot.", thinking=LATER),
    Ask(f"Fix it, please, and push with {KEY} today."),
    Step("Recalibrating.", "call_4", "./calibrate 2", f"{log(4)}\n{PASSWORD}", thinking=LATER),
    Step("Baking again.", "call_5", "./bake 2 --again", log(5), thinking=LATER),
    Step("The loaves are fine now."),
    Ask("Thank you."),
    Step("You are welcome."),
)


def spellings(text):
    forms = {text}
    for _ in range(3):
        forms |= {json.dumps(f, ensure_ascii=a)[1:-1] for f in forms for a in (True, False)}
    return {form.encode().lower() for form in forms}


def unpacked(content):
    """With every zstd frame that it has, however deep."""
    for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), content):
        with suppress(zstandard.ZstdError):
            plain = (
                zstandard.ZstdDecompressor().decompressobj().decompress(content[frame.start() :])
            )
            content += unpacked(plain)
    return content


def files_with(texts, *folders):
    wanted = {form for text in texts for form in spellings(text)}
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    contents = ((file, unpacked(file.read_bytes()).lower()) for file in files)
    return [file for file, content in contents if any(form in content for form in wanted)]
