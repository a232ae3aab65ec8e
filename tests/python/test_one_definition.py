"""No two C++ types share a name.

The linker would silently keep the destructor of one for both. An optimized build inlines most of
those, and so hides the fault until a debug build crashes.
"""

import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]
OPENING = re.compile(r"namespace ?([\w:]*) \{$")
DEFINITION = re.compile(r"(?:struct|class|enum class|union) (?:BURNISH_API )?([\w:]+)\b[^;<]*?[{:]")


def types_in(text):
    """Those that other files can see. clang-format leaves a namespace's contents unindented."""
    scopes = []
    for line in text.splitlines():
        if opened := OPENING.match(line):
            scopes.append(opened[1])
        elif line.startswith("}  // namespace"):
            scopes.pop()
        elif (defined := DEFINITION.match(line)) and all(scopes):
            yield "::".join([*scopes, defined[1]])


def test_types_are_found_by_their_namespace():
    text = "namespace a {\nnamespace {\nstruct Own {};\n}  // namespace\nclass C;\nstruct B : C {"
    assert list(types_in(text)) == ["a::B"]


def test_each_type_has_one_definition():
    places = defaultdict(set)
    for folder in ("include", "src", "python/bindings"):
        for path in (ROOT / folder).rglob("*.*"):
            if path.suffix in (".h", ".cpp"):
                for name in types_in(path.read_text()):
                    places[name].add(path.relative_to(ROOT).as_posix())
    assert places["burnish::Model"] == {"include/burnish/model.h"}
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
