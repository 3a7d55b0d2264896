"""The identity of the code that a job uses. DVC, resuming and the audit all go by it.

It covers the top-level definitions that the job's entry points reach by name. They are read as
syntax trees and never imported. Comments, docstrings, formatting, messages, progress, locks and the
versions of libraries do not count.
"""

import ast
import functools
import hashlib
import json
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from savipp_core import outputs
from savipp_core.cache import cache_folder
from savipp_core.errors import SavippError
from savipp_core.hashing import file_digest, json_digest, package_folder

if TYPE_CHECKING:
    from savipp_core.user_code import UserCode

_SOURCE_ROOTS = ("core", "pipelines", "model", "evaluation", "workflow")
# Each package's folder in a checkout.
PACKAGES = {f"savipp_{r}": f"{r}/savipp_{r}" for r in _SOURCE_ROOTS} | {"savipp": "savipp"}
# These modules change no result.
_PLUMBING = ["errors", "progress", "outputs", "bucket_lock", "cache", "allocator"]
_PLUMBING += ["code_identity", "user_code", "file_reads", "contents"]
_NEVER_COUNTED = tuple(f"savipp_core.{name}" for name in _PLUMBING)
# The arguments of these calls are only shown.
_TALKING = ("say", "print", "progress", "bar.update", "option", "argument")
_UNATTACHED = ("", "command", "callback")  # one subcommand is no part of another
_ON_IMPORT = "<statements>"  # stands for a module's top-level statements that define no name


class Code(NamedTuple):
    """Names are in full, such as `savipp_model.training.train.train`."""

    entries: tuple[str, ...]
    # In a dictionary annotated as a `Registry`, only these keys' entries count. None means all.
    chosen: tuple[str, ...] | None = None
    without: tuple[str, ...] = ()  # names or modules that the job mentions, and that decide nothing


class Sources:
    """Our packages' files, as they are now."""

    def __init__(self, folders: Mapping[str, Path] | None = None, remember: bool = True) -> None:
        """With `remember`, what an earlier command worked out from the same files is reused."""
        folders = folders or {package: package_folder(package) for package in PACKAGES}
        self._files: dict[str, Path] = {}
        for package, folder in folders.items():
            for path in folder.rglob("*.py"):
                parts = path.relative_to(folder).with_suffix("").parts
                self._files[".".join([package, *parts]).removesuffix(".__init__")] = path
        self._texts = {name: path.read_bytes() for name, path in self._files.items()}
        located = (self._files[name] for name, text in self._texts.items() if b"__file__" in text)
        self._beside = {p.parent: _data_digests(p.parent) for p in located}
        self._remember = remember
        self._digests: dict[Code, dict[str, str]] = {}

    def digests(self, code: Code) -> dict[str, str]:
        """Returns a digest of the parts that the job uses, for each module that it reaches."""
        if code not in self._digests:
            self._digests[code] = self._remembered(code) if self._remember else self._read(code)
        return self._digests[code]

    def digests_with(
        self, code: Code, theirs: Sequence["UserCode"], helpers: Sequence[Path] = ()
    ) -> dict[str, str]:
        """Adds a user's own modules, and all that they and their helpers import from savipp."""
        imported = {name for path in helpers for name in whole_module("", path)[1]}
        imported.update(name for each in theirs for name in each.api_used())
        api = self.digests(Code(tuple(sorted(filter(self._is_ours, imported)))))
        ours = self.digests(code)
        both = {name: ours.get(name, "") + digest for name, digest in api.items()}
        return ours | both | {name: d for each in theirs for name, d in each.digests().items()}

    def reach(self, code: Code) -> dict[str, dict[str, list[str]]]:
        """Returns what identifies each definition that the job uses, by module and name."""
        used: dict[str, dict[str, list[str]]] = defaultdict(dict)
        waiting, loaded = list(code.entries), set[str]()
        while waiting:
            for module, name in self._definitions_of(waiting.pop()):
                if {module.name, f"{module.name}.{name}"} & {*_NEVER_COUNTED, *code.without}:
                    continue
                if name in used.get(module.name, ()):
                    continue
                digests, mentions = module.describe(name, code.chosen)
                names = {full for mention in mentions for full in module.full_names(mention)}
                # `np` is part of the identity through what it was imported as.
                libraries = sorted(full for full in names if not self._is_ours(full))
                used[module.name][name] = [*digests, *libraries]
                waiting += [f"{module.name}.{each}" for each in module.attached.get(name, ())]
                if "__file__" in mentions:
                    used[module.name][name] += self._beside[self._files[module.name].parent]
                waiting += names.difference(libraries)
                waiting += [f"{each}.{_ON_IMPORT}" for each in self._loaded(module.name, loaded)]
        return used

    def _read(self, code: Code) -> dict[str, str]:
        used = self.reach(code)
        return {name: json_digest(used[name])[:12] for name in sorted(used)}

    def _remembered(self, code: Code) -> dict[str, str]:
        """Parsing takes a second or two, which every stage and command would spend again."""
        key = json_digest([self._whole, code])
        memo = cache_folder() / "identities" / key[:3]  # few names, so that the folder stays small
        with suppress(OSError, ValueError, KeyError):
            return dict(json.loads(memo.read_bytes())[key])
        digests = self._read(code)
        with suppress(OSError):
            outputs.write_files({memo: json.dumps({key: digests}).encode()})
        return digests

    @functools.cached_property
    def _whole(self) -> str:
        """Returns a digest of all the files, and of the code that reads them."""
        texts = {name: hashlib.sha256(text).hexdigest() for name, text in self._texts.items()}
        beside = sorted(self._beside.values())
        return json_digest([texts, beside, file_digest(Path(__file__)), sys.version])

    def _loaded(self, name: str, known: set[str]) -> Iterator[str]:
        """Yields the modules with statements of their own that importing a name runs."""
        if name in known or not self._is_ours(name):
            return
        known.add(name)
        yield from self._loaded(name.rpartition(".")[0], known)
        if name in self._files:
            module = self._module(name)
            yield from [name] * (_ON_IMPORT in module.definitions)
            for imported in module.imported_at_once:
                yield from self._loaded(imported, known)

    def _definitions_of(self, full_name: str) -> Iterator[tuple["_Module", str]]:
        if not self._is_ours(full_name):
            return
        parts = full_name.split(".")
        length = max(n for n in range(1, len(parts) + 1) if ".".join(parts[:n]) in self._files)
        module, rest = self._module(".".join(parts[:length])), parts[length:]
        if rest and rest[0] in module.definitions:
            yield module, rest[0]
        elif rest and rest[0] in module.imports:
            for imported in module.full_names(".".join(rest)):
                yield from self._definitions_of(imported)
        else:  # the module itself is passed around, or makes its names as it runs
            yield from ((module, name) for name in module.definitions)
            is_public = self._files[module.name].parent.name == "savipp"
            for imported in module.imports if is_public else ():
                yield from self._definitions_of(f"{module.name}.{imported}")

    def _is_ours(self, full_name: str) -> bool:
        return full_name.partition(".")[0] in self._files

    def _module(self, name: str) -> "_Module":
        return _parsed(name, self._files[name], self._texts[name])


def whole_module(name: str, path: Path) -> tuple[str, set[str]]:
    """Returns a digest of all of a module's code, and the full names of what it imports."""
    module = _parsed(name, path, path.read_bytes())
    imported = {target for targets in module.imports.values() for target in targets}
    statements = [node for node in ast.walk(module.tree) if isinstance(node, ast.Import)]
    imported.update(alias.name for statement in statements for alias in statement.names)
    return _digest(module.tree)[:12], imported


class _Module:
    def __init__(self, name: str, is_package: bool, text: bytes) -> None:
        self.name, self._is_package = name, is_package
        self.imports: dict[str, set[str]] = defaultdict(set)
        self.definitions: dict[str, list[ast.stmt]] = defaultdict(list)
        self.attached: dict[str, list[str]] = defaultdict(list)  # as by `@function.defjvp`
        self.tree = tree = ast.parse(text)
        for node in ast.walk(tree):
            for alias, target in self._imports_in(node):
                self.imports[alias].add(target)
            _strip_remarks(node)
        if name.partition(".")[0] in PACKAGES:  # a user's code may have its own `say`
            _WithoutMessages().visit(tree)
        self.imported_at_once = [t for node in tree.body for _, t in self._imports_in(node)]
        for statement in tree.body:
            owner = next(_mentions(statement), "").partition(".")[0]
            if isinstance(statement, ast.Expr) and owner in self.definitions:  # as `f.defvjp(...)`
                self.definitions[owner].append(statement)
                continue
            for defined in _names_defined(statement):
                self.definitions[defined].append(statement)
                for decorator in getattr(statement, "decorator_list", ()):
                    for owner, _, method in (m.partition(".") for m in _mentions(decorator)):
                        self.attached[owner] += [defined] if method not in _UNATTACHED else []

    def describe(self, name: str, chosen: tuple[str, ...] | None) -> tuple[list[str], set[str]]:
        """Returns a definition's digests, and the names that it mentions."""
        nodes = [_narrowed(node, chosen) for node in self.definitions[name]]
        return list(map(_digest, nodes)), {each for node in nodes for each in _mentioned(node)}

    def full_names(self, mention: str) -> list[str]:
        first, dot, rest = mention.partition(".")
        own = [f"{self.name}.{first}"] if first in self.definitions else []
        return own + [f"{target}{dot}{rest}" for target in self.imports.get(first, ())]

    def _imports_in(self, node: ast.AST) -> Iterator[tuple[str, str]]:
        """Yields each name that a statement imports, with its full name."""
        if isinstance(node, ast.Import):
            for alias in node.names:
                package = alias.name.partition(".")[0]
                yield alias.asname or package, alias.name if alias.asname else package
        elif isinstance(node, ast.ImportFrom):
            own = self.name.split(".") + ["__init__"] * self._is_package
            origin = [*own[: -node.level], node.module] if node.level else [node.module]
            for alias in node.names:
                yield alias.asname or alias.name, ".".join(filter(None, [*origin, alias.name]))


# Stages, and copies of the code, share most of their modules.
_cached_module = functools.cache(_Module)


def _parsed(name: str, path: Path, text: bytes) -> _Module:
    try:
        return _cached_module(name, path.stem == "__init__", text)
    except SyntaxError as error:
        raise SavippError(f"{path}, line {error.lineno}: {error.msg}") from None


@functools.cache
def _mentioned(node: ast.AST) -> frozenset[str]:
    return frozenset(_mentions(node))


def _strip_remarks(node: ast.AST) -> None:
    if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
        del node.body[0]
    if isinstance(node, ast.JoinedStr):  # some versions of Python leave empty pieces in f-strings
        node.values = [piece for piece in node.values if getattr(piece, "value", None) != ""]


class _WithoutMessages(ast.NodeTransformer):
    """Removes what is only shown: the arguments of errors and of progress, and any `Message`."""

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        return ast.Raise(getattr(node.exc, "func", node.exc))

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return ast.Assert(node.test)

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if self._only_talks(node.value) else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        return node.func if self._only_talks(node) else self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if getattr(node.returns, "id", None) == "Message":
            node.body = []
        return self.generic_visit(node)

    @staticmethod
    def _only_talks(node: ast.AST) -> bool:
        is_talk = isinstance(node, ast.Call) and next(_mentions(node.func), "") in _TALKING
        return is_talk and not any(isinstance(each, ast.NamedExpr) for each in ast.walk(node))


def _names_defined(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.Import() | ast.ImportFrom() | ast.If(test=ast.Name(id="TYPE_CHECKING")):
            return []
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.AnnAssign(target=ast.Name(id=name)) | ast.AugAssign(target=ast.Name(id=name)):
            return [name]
        case ast.Assign(targets=[ast.Name(id=name)]):
            return [name]
        case ast.Assign(targets=[ast.Tuple(elts=targets)]):
            return [ast.unparse(target) for target in targets]
    return [_ON_IMPORT]


def _mentions(node: ast.AST) -> Iterator[str]:
    """Yields each name, with its attributes: `storage.join` uses one function of that module."""
    attributes, inner = [], node
    while isinstance(inner, ast.Attribute):
        attributes.append(inner.attr)
        inner = inner.value
    if isinstance(inner, ast.Name):
        yield ".".join([inner.id, *reversed(attributes)])
    else:
        for child in ast.iter_child_nodes(inner):
            yield from _mentions(child)


def _registry(statement: ast.stmt) -> ast.Dict | None:
    match statement:
        case ast.AnnAssign(
            annotation=ast.Subscript(value=ast.Name(id="Registry")), value=ast.Dict() as entries
        ):
            return entries
    return None


def _narrowed(statement: ast.stmt, chosen: tuple[str, ...] | None) -> ast.AST:
    if chosen is None or (entries := _registry(statement)) is None:
        return statement
    kept = [number for number, key in enumerate(entries.keys) if _key_name(key) in chosen]
    return ast.Dict([entries.keys[n] for n in kept], [entries.values[n] for n in kept])


def _key_name(key: ast.expr | None) -> str:
    assert key is not None, "a registry lists its entries one by one"
    return str(key.value) if isinstance(key, ast.Constant) else ast.unparse(key).split(".")[-1]


@functools.cache
def _digest(node: ast.AST) -> str:
    def outline(part: object) -> object:
        """Leaves out empty fields, which make `ast.dump` differ between versions of Python."""
        if isinstance(part, list):
            return [outline(item) for item in part]
        if not isinstance(part, ast.AST):
            return part
        filled = [(name, value) for name, value in ast.iter_fields(part) if value not in (None, [])]
        return type(part).__name__, [(name, outline(value)) for name, value in filled]

    return hashlib.sha256(ascii(outline(node)).encode()).hexdigest()


def _data_digests(folder: Path) -> list[str]:
    """Returns digests of the templates and scripts that lie beside a module."""
    files = sorted(path for path in folder.iterdir() if path.suffix in (".html", ".css", ".js"))
    return [file_digest(path) for path in files]
