"""Six turns in pi: a build fails twice, is understood and fixed, and its first log is missed."""

from recorders import Pi

BUILD = {"command": "cmake --build build --clean-first 2>&1"}
MODULES = {
    "geo": "bbox bearing clip distance hull mercator polygon simplify",
    "index": "cell grid hilbert packed_rtree quadkey",
    "io": "csv_reader geojson_reader gpx_reader mbtiles_writer pbf_reader tile_writer varint",
    "render": "canvas colour glyph_atlas label_layout line_join palette raster style",
    "cli": "flags main progress",
}
CMAKE = """\
cmake_minimum_required(VERSION 3.24)
project(tilecut VERSION 0.9.2 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
add_compile_options(-Wall -Wextra -Wconversion)

find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE SOURCES CONFIGURE_DEPENDS src/*.cpp)
add_executable(tilecut ${SOURCES})
target_include_directories(tilecut PRIVATE include)
target_link_libraries(tilecut PRIVATE SQLite::SQLite3 Threads::Threads)

enable_testing()
add_subdirectory(tests)
"""
LINK_ERROR = """\
/usr/bin/ld: CMakeFiles/tilecut.dir/src/io/tile_writer.cpp.o: in function `tilecut::gzip(Bytes)':
tile_writer.cpp:(.text+0x1a4): undefined reference to `deflateInit2_'
/usr/bin/ld: tile_writer.cpp:(.text+0x212): undefined reference to `deflate'
/usr/bin/ld: tile_writer.cpp:(.text+0x25e): undefined reference to `deflateEnd'
collect2: error: ld returned 1 exit status
make[2]: *** [CMakeFiles/tilecut.dir/build.make:578: tilecut] Error 1
make: *** [Makefile:101: all] Error 2

Command exited with code 2"""
NOTES = """\
# The link failure of 9 March

## Symptom
Every file compiled, and then the link failed with `undefined reference to deflateInit2_`,
`deflate` and `deflateEnd`, all from `src/io/tile_writer.cpp`. A clean rebuild failed the same way.

## Cause
Commit 3d9a1f4 began to gzip tiles with zlib, but `CMakeLists.txt` never linked it. The header is
on the system's include path, so the compiler had no complaint.

## Fix
    find_package(ZLIB REQUIRED)
    target_link_libraries(tilecut PRIVATE SQLite::SQLite3 Threads::Threads ZLIB::ZLIB)

## Checked
A clean build links, and all 12 tests pass.

## Left alone
The build prints many conversion warnings. They are older than this, and they buried the error.
"""


def build_log(ending):
    sources = [f"src/{folder}/{name}.cpp" for folder, names in MODULES.items() for name in names.split()]
    warnings = (
        ("conversion from 'size_t' to 'int' may change value [-Wconversion]", "int count = points.size();"),
        ("conversion from 'double' to 'float' may change value [-Wfloat-conversion]", "float scale = extent / width;"),
        ("comparison of integer expressions of different signedness [-Wsign-compare]", "for (int i = 0; i < rings.size(); ++i) {"),
    )  # fmt: skip
    lines = []
    for at, source in enumerate(sources):
        lines.append(f"[{(at + 1) * 96 // len(sources):3}%] Building CXX object CMakeFiles/tilecut.dir/{source}.o")
        for nth in range(len(source) % 4):
            warning, code = warnings[(at + nth) % 3]
            line = 17 + len(source) * (nth + 1) + at
            lines += [
                f"{source}:{line}:21: warning: {warning}",
                f"{line:5} |     {code}",
                f"      |{' ' * 17}^~~~~~~~",
            ]
    return "\n".join([*lines, "[100%] Linking CXX executable tilecut", ending])


def record(path):
    pi = Pi(path, "/home/dev/tilecut", "2026-03-09T14:05:00")
    pi.begin("Why does the build fail?")
    failing = build_log(LINK_ERROR)

    pi.user("I pulled main and the build is broken. Can you run it?")
    pi.call("bash", BUILD, failing, say="I'll do a clean build.", failed=True)
    pi.say("It fails at the very end, after a great many warnings.")

    pi.user("It built yesterday. Run it again, in case that was a fluke.")
    pi.call("bash", BUILD, failing, failed=True)
    pi.say("No fluke: the second log is the same as the first, line for line.")

    pi.user("OK. What is the actual error in all that noise?")
    pi.call(
        "bash", {"command": "git log -1 --format='%h %s' -S zlib.h && grep -rn 'zlib' src CMakeLists.txt"},
        "3d9a1f4 Gzip tiles before they are stored\nsrc/io/tile_writer.cpp:4:#include <zlib.h>",
        say="The linker cannot find three zlib functions. Let me see who uses them.",
    )  # fmt: skip
    pi.call("read", {"path": "CMakeLists.txt"}, CMAKE)
    pi.say(
        "The error is ``undefined reference to `deflateInit2_'``. Commit `3d9a1f4` made "
        "`src/io/tile_writer.cpp` use zlib, but `CMakeLists.txt` never links it. The warnings "
        "have nothing to do with it."
    )

    pi.user("Fix it, and check that it really builds.")
    edits = [
        {"oldText": "find_package(Threads REQUIRED)", "newText": "find_package(Threads REQUIRED)\nfind_package(ZLIB REQUIRED)"},
        {"oldText": "Threads::Threads)", "newText": "Threads::Threads ZLIB::ZLIB)"},
    ]  # fmt: skip
    pi.call(
        "edit",
        {"path": "CMakeLists.txt", "edits": edits},
        "Successfully replaced 2 block(s) in CMakeLists.txt.",
    )
    tested = [*MODULES["index"].split(), *MODULES["io"].split()]
    results = [f"{at:2}/12 Test #{at}: {name + ' ':.<24} Passed  0.{len(name) * 3:02} sec" for at, name in enumerate(tested, 1)]
    passing = build_log(
        "\n".join(
            [
                "[100%] Built target tilecut",
                *results,
                "",
                "100% tests passed, 0 tests failed out of 12",
            ]
        )
    )
    pi.call("bash", {"command": f"{BUILD['command']} && ctest --test-dir build"}, passing)
    pi.say("It links now, and all 12 tests pass.")

    pi.user("Write down what happened in NOTES.md, and read it back so that I know it's saved.")
    pi.call(
        "write",
        {"path": "NOTES.md", "content": NOTES},
        f"Successfully wrote {len(NOTES)} bytes to NOTES.md",
    )
    pi.call("read", {"path": "NOTES.md"}, NOTES)
    pi.say("`NOTES.md` is saved, with the symptom, the cause, the fix and how it was checked.")

    pi.user("I need that first build log again, for the ticket. How did it end, exactly?")
    ending = LINK_ERROR.partition("\n\n")[0]
    pi.say(f"The first log ended like this:\n\n```\n{ending}\n```")
