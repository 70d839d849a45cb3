"""Just enough GraphQL to give gh the fields that it asked for: it refuses any others."""

import re

_TOKEN = re.compile(r"\.\.\.|[{}:]|\w+")


def answer(query, root):
    """`root` is nested dicts. A function in place of a value is called when it is asked for."""
    while (bare := re.sub(r"\([^()]*\)", " ", query)) != query:
        query = bare
    tokens, fragments, operation = _TOKEN.findall(query), {}, []
    while tokens:
        start = tokens.index("{")
        header, tokens = tokens[:start], tokens[start:]
        if header[:1] == ["fragment"]:
            fragments[header[1]] = _selection(tokens)
        else:
            operation = _selection(tokens)
    return _select(root, operation, fragments)


def _selection(tokens):
    """Takes one `{...}` off the front, as (alias, name, selection) triples."""
    fields = []
    tokens.pop(0)
    while (alias := tokens.pop(0)) != "}":
        name = alias
        if alias == "..." or tokens[0] == ":":
            if tokens[0] in ("on", ":"):
                tokens.pop(0)
            name = tokens.pop(0)
        fields.append((alias, name, _selection(tokens) if tokens[0] == "{" else None))
    return fields


def _select(value, fields, fragments):
    if callable(value):
        value = value()
    if value is None or fields is None:
        return value
    if isinstance(value, list):
        return [_select(item, fields, fragments) for item in value]
    chosen = {}
    for alias, name, inner in fields:
        if alias != "...":
            chosen[alias] = _select(value.get(name), inner, fragments)
        elif inner is None or value.get("__typename", name) == name:
            chosen |= _select(value, inner or fragments[name], fragments)
    return chosen
