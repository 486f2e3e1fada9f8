"""Loops that run inside the JVM, composed from method handles.

A call from Python into Java costs microseconds, which is too much for each posting, hit or token,
and qlucene ships no Java source. `java.lang.invoke` lets Python assemble the loop instead. Looking
methods up by descriptor also avoids pyjnius's trouble with overloads and variable arguments.

A handle is a Java function as a value, and `call` nests handles as an expression nests calls. Types are
given by name, the result's first. So Java's `text -> text.substring(8)` is

    call(method("String", "substring", "String", "int"), argument(), constant(8))

Nothing runs until the handle is given to `run`, `text_function`, `batch_function` or a `Job`.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from qlucene.jvm.runtime import full_name, java_class, java_list

SEPARATOR = "\x1e"
STREAM = "java.util.stream.Stream"
_REFLECTION = "org.apache.commons.lang3.reflect.MethodUtils"
_PRIMITIVES = {"void": "V", "boolean": "Z", "byte": "B", "int": "I", "long": "J", "float": "F"}


def _combinators() -> Any:
    return java_class("java.lang.invoke.MethodHandles")


def _descriptor(name: str) -> str:
    if name in _PRIMITIVES:
        return _PRIMITIVES[name]
    if name.endswith("[]"):
        return "[" + _descriptor(name[:-2])
    qualified = full_name(name) if "." in name else f"java.lang.{name}"
    return f"L{qualified.replace('.', '/')};"


@cache
def _signature(returns: str, *takes: str) -> Any:
    descriptor = f"({''.join(map(_descriptor, takes))}){_descriptor(returns)}"
    return java_class("java.lang.invoke.MethodType").fromMethodDescriptorString(descriptor, None)


def cast(name: str, value: Any) -> Any:
    """Settles pyjnius's choice of an overload, or narrows the result of a bridge method that it chose."""
    import jnius

    return jnius.cast(name, value)


@cache
def _class(name: str) -> Any:
    return cast("java.lang.Class", _signature(name).returnType())


def method(owner: str, name: str, returns: str, *takes: str) -> Any:
    """An instance method; its first argument is the object."""
    return _combinators().publicLookup().findVirtual(_class(owner), name, _signature(returns, *takes))


def static(owner: str, name: str, returns: str, *takes: str) -> Any:
    return _combinators().publicLookup().findStatic(_class(owner), name, _signature(returns, *takes))


def constructor(owner: str, *takes: str) -> Any:
    return _combinators().publicLookup().findConstructor(_class(owner), _signature("void", *takes))


def item(array: Any, position: int) -> Any:
    return call(_combinators().arrayElementGetter(_class("Object[]")), array, constant(position))


def field(owner: str, name: str, kind: str) -> Any:
    return _combinators().publicLookup().findGetter(_class(owner), name, _class(kind))


def field_setter(owner: str, name: str, kind: str) -> Any:
    return _combinators().publicLookup().findSetter(_class(owner), name, _class(kind))


def constant(value: Any) -> Any:
    """A handle that returns this Java object, string or int."""
    boxed = java_class("java.lang.Integer")(value) if isinstance(value, int) else value
    return _combinators().constant(_class("Object"), boxed)


def argument() -> Any:
    """Stands in a composition for the argument that it will be called with."""
    return _combinators().identity(_class("Object"))


def call(target: Any, *arguments: Any) -> Any:
    """`target` applied to what the other handles return, each cast to the type that it takes."""
    for position, handle in reversed(list(enumerate(arguments))):
        taken = cast("java.lang.Class", target.type().parameterType(position))
        wanted = cast("java.lang.invoke.MethodType", handle.type().changeReturnType(taken))
        fitted = _combinators().explicitCastArguments(handle, wanted)
        target = _combinators().collectArguments(target, position, fitted)
    return target


def one_argument(handle: Any) -> Any:
    """A composition in which `argument` stands twice, with the same value in both places."""
    single = cast("java.lang.invoke.MethodType", handle.type().dropParameterTypes(0, 1))
    return _combinators().permuteArguments(handle, single, 0, 0)


class Cell:
    """A variable that handles can share."""

    _CLASS = "java.util.concurrent.atomic.AtomicReference"

    def __init__(self) -> None:
        self._cell = constant(java_class(self._CLASS)())

    def get(self) -> Any:
        return call(method(self._CLASS, "getPlain", "Object"), self._cell)

    def set(self, value: Any) -> Any:
        return call(method(self._CLASS, "setPlain", "void", "Object"), self._cell, value)


def sequence(first: Any, *rest: Any) -> Any:
    """Handles without arguments, one after the other."""
    return _combinators().foldArguments(sequence(*rest), _combinators().dropReturn(first)) if rest else first


def _compiled(handle: Any) -> Any:
    """The JIT inlines through a handle only once it has been called often by an invoker."""
    return _combinators().exactInvoker(handle.type()).bindTo(handle)


def repeat(times: Any, body: Any) -> Any:
    counted_body = _combinators().dropArguments(body, 0, _signature("void", "int").parameterList())
    return _combinators().countedLoop(times.asType(_signature("int")), None, _compiled(counted_body))


def folded(items: Any, start: Any, step: Any) -> Any:
    """A loop over the collection that `items` returns, as `functools.reduce` is.

    `start` makes the first value, from the collection or from nothing. `step` takes a value and an item.
    """
    first = start.asType(_signature("Object", *["Iterable"] * start.type().parameterCount()))
    body = _compiled(step.asType(_signature("Object", "Object", "Object")))
    return call(_combinators().iteratedLoop(None, first, body), items)


def as_list(array: Any) -> Any:
    return call(static("java.util.Arrays", "asList", "java.util.List", "Object[]"), array)


def while_true(test: Any, body: Any) -> Any:
    """`test` gives a boolean, or 1 or 0."""
    more = _combinators().explicitCastArguments(test, _signature("boolean"))
    return _combinators().whileLoop(None, _compiled(more), _compiled(_combinators().dropReturn(body)))


def while_not_null(step: Any, body: Any) -> Any:
    return while_true(call(static("java.util.Objects", "nonNull", "boolean", "Object"), step), body)


def choice(test: Any, then: Any, otherwise: Any) -> Any:
    """One of two handles without arguments, by a `test` that gives a boolean, or 1 or 0."""
    boolean = _combinators().explicitCastArguments(test, _signature("boolean"))
    return _combinators().guardWithTest(boolean, *map(_combinators().dropReturn, (then, otherwise)))


def run(handle: Any, *arguments: Any) -> Any:
    return handle.invokeWithArguments(java_list(arguments))


def whole_text(text: Any) -> Any:
    """pyjnius takes a leading U+FEFF or U+FFFE for a byte-order mark, so a dot goes first: drop it."""
    return call(method("String", "concat", "String", "String"), constant("."), text)


def function(handle: Any) -> Callable[[Any], Any]:
    """A handle of one argument, as a Python function."""
    # With a second argument pyjnius picks the overload that needs no list, which is four times as quick.
    padded = _combinators().dropArguments(handle, 0, _signature("void", "Object").parameterList())
    return lambda value: padded.invokeWithArguments(None, value)


def text_function(handle: Any) -> Callable[[Any], str]:
    """The same for a handle that gives a string."""
    dotted = function(whole_text(handle))
    return lambda value: dotted(value)[1:]


def implementer(interface: str) -> Any:
    """A handle from a handle to an instance of a functional interface that runs it.

    From Java 22 the instance has a hidden class, which pyjnius cannot wrap, so it never leaves Java.
    The method is reached by reflection, as Java 21 gives no handle for it.
    """
    invoke = static(_REFLECTION, "invokeStaticMethod", "Object", "Class", "String", "Object[]")
    proxies = constant(_class("java.lang.invoke.MethodHandleProxies"))
    fixed = (proxies, constant("asInterfaceInstance"), constant(_class(interface)))
    return call(invoke.asCollector(_class("Object[]"), 2), *fixed)


def implementing(interface: str, handle: Any) -> Any:
    """A handle that returns one instance of a functional interface that runs `handle`."""
    keep = static(
        "java.lang.invoke.MethodHandles", "constant", "java.lang.invoke.MethodHandle", "Class", "Object"
    )
    return run(call(keep, constant(_class("Object")), implementer(interface)), handle)


def concatenated(strings: Any, separator: str) -> Any:
    """One string from the stream that `strings` returns."""
    collector = "java.util.stream.Collector"
    joining = static("java.util.stream.Collectors", "joining", collector, "CharSequence")
    return call(method(STREAM, "collect", "Object", collector), strings, call(joining, constant(separator)))


def joined(array: Any, each: Any) -> Any:
    """`each`, which gives a string, on the items of the array that `array` returns; joined by SEPARATOR."""
    joiner = "java.util.StringJoiner"
    add = call(method(joiner, "add", joiner, "CharSequence"), argument(), each)
    return as_text(
        folded(as_list(array), call(constructor(joiner, "CharSequence"), constant(SEPARATOR)), add)
    )


def as_text(handle: Any) -> Any:
    return call(static("String", "valueOf", "String", "Object"), handle)


def batch_handle(each: Any) -> Any:
    """A handle from string to string, as one that maps the items of a string, which SEPARATOR parts."""
    split = method("String", "split", "String[]", "String", "int")
    return joined(call(split, argument(), constant(SEPARATOR), constant(-1)), each)


def batch_text(items: Sequence[str]) -> str:
    """A SEPARATOR within an item is read as a space, and a lone surrogate as a question mark."""
    return SEPARATOR.join(item.replace(SEPARATOR, " ") for item in items).encode(errors="replace").decode()


def batch_function(each: Any) -> Callable[[Sequence[str]], list[str]]:
    """A handle from string to string, as a function that maps a list of them in one call."""
    mapped = text_function(batch_handle(each))
    return lambda items: mapped(batch_text(items)).split(SEPARATOR) if len(items) else []
