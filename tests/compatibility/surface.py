"""Lists the public surface, as facts that a later release must keep.

`python tests/compatibility/surface.py` adds the installed package's new facts to surface.txt.
"""

import inspect
import re
import subprocess
import tomllib
from importlib import import_module
from pathlib import Path

import pwjit
from pwjit._options import GivenOptions

RECORD = Path(__file__).with_name("surface.txt")
ROOT = Path(__file__).parents[2]
HEADERS = ROOT / "include/pwjit"
PACKAGE = Path(pwjit.__file__).parent
LIBRARY = PACKAGE / "lib/libpwjit.so.0"
PROGRAM = PACKAGE / "bin/pwjit"
MODULES = ("pwjit", "pwjit.torch")
# They have no `size`, but only the library makes them.
GROWING_STRUCTS = ("pwj_device_info", "pwj_function_info")


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def without_parameter_names(declaration):
    return (
        re.sub(r"(?<!\(\*)(?<=[ *])\w+(?=[,)])", "", declaration)
        .replace(" ,", ",")
        .replace(" )", ")")
    )


def struct_facts(name, body):
    fields = [field.strip() for field in body.split(";")[:-1]]
    for number, field in enumerate(fields):
        yield f"struct {name} field {number}: {without_parameter_names(field)}"
    if "size_t size" not in fields and name not in GROWING_STRUCTS:
        yield f"struct {name} has {len(fields)} fields"


def enum_facts(name, body):
    for enumerator in filter(None, map(str.strip, body.split(","))):
        assert "=" in enumerator, f"{enumerator} needs a value of its own"
        yield f"enum {name or '-'}: {enumerator}"


def header_facts(header):
    text = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.DOTALL)
    for macro in re.findall(r"^#define (PWJ_(?!API)\w+ .*\S)", text, flags=re.MULTILINE):
        yield f"macro {macro}"
    text = " ".join(re.sub(r'^(#.*|extern "C" \{|\})$', "", text, flags=re.MULTILINE).split())
    for declaration in re.findall(r" ?((?:[^;{]|\{.*?\})+);", text):
        if match := re.fullmatch(r"(?:typedef )?(struct|enum) (\w*) ?\{(.*)\}.*", declaration):
            yield from (struct_facts if match[1] == "struct" else enum_facts)(match[2], match[3])
        else:
            yield f"C {without_parameter_names(declaration).replace('PWJ_API ', '')}"


def library_facts():
    for symbol in output_of("nm", "-D", "--defined-only", "--format=just-symbols", LIBRARY).split():
        yield f"symbol {symbol.replace('@@', '@')}"
    for variable in re.findall(rb"(PWJIT_[A-Z_]+)\0", LIBRARY.read_bytes()):
        yield f"variable {variable.decode()}"


def command_facts():
    usage, *sections = output_of(PROGRAM, "--help").split("\nOptions of ")
    for command in re.findall(r"^  ([a-z]+(?: [a-z]+)?)  +[a-z]+s ", usage, flags=re.MULTILINE):
        yield f"command {command}"
    for command, actions in re.findall(r"pwjit ([a-z]+) ([a-z]+\|[a-z|]+)", usage):
        yield from (f"command {command} {action}" for action in actions.split("|"))
    for section in sections:
        for command in re.split(r", | and ", section[: section.index(":")]):
            for option, values in re.findall(r"^  (--\S+) ?(.*)", section, flags=re.MULTILINE):
                for value in values.split("|"):
                    yield f"command {command} {option} {value}".strip()


def parameter_facts(name, parameters):
    """`parameters` are pairs of whether one may be given by position, and its text."""
    yield name
    for number, (is_positional, text) in enumerate(parameters):
        yield f"{name} parameter {number if is_positional else '*'}: {text}"
    required = [text for _, text in parameters if "=" not in text and "*" not in text]
    if parameters:
        yield f"{name} needs {len(required)}"


def language_facts():

    for call in re.findall(r"^\w+\(.*?\)(?=  )", output_of(PROGRAM, "ops"), re.MULTILINE):
        yield f"function {call}"


def python_facts(name, value):
    try:
        parameters = (
            inspect.signature(value).parameters.values() if inspect.isroutine(value) else ()
        )
    except ValueError:
        parameters = ()
    yield from parameter_facts(
        f"python {name}",
        [
            (p.kind <= p.POSITIONAL_OR_KEYWORD, str(p.replace(annotation=p.empty)))
            for p in parameters
        ],
    )
    if inspect.isclass(value):
        yield from (
            f"python {name} is a {base.__name__}"
            for base in value.__mro__
            if base.__module__ == "builtins"
        )
        for member in vars(value):
            if not member.startswith("_"):
                yield from python_facts(f"{name}.{member}", getattr(value, member))


def package_facts():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            yield from python_facts(f"{module.__name__}.{name}", getattr(module, name))
    yield from (f"python kernel option {name}" for name in GivenOptions.__annotations__)
    yield from (f"python stats key {name}" for name in pwjit.stats())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for group, points in {"scripts": project["scripts"], **project["entry-points"]}.items():
        yield from (f"python entry point {group} {name}" for name in points)


def current_facts():
    facts = {*library_facts(), *command_facts(), *language_facts(), *package_facts()}
    return facts.union(*map(header_facts, HEADERS.glob("*.h")))


def recorded_facts():
    return set(RECORD.read_text().splitlines())


if __name__ == "__main__":
    RECORD.write_text("".join(f"{fact}\n" for fact in sorted(recorded_facts() | current_facts())))
