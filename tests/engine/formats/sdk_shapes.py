"""Makes example messages from the providers' own request types, so that every type that they allow is tried."""

from collections.abc import Iterable, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

# Nothing inside these is a block: they hold tools' definitions, settings and the like.
_SHALLOW_FIELDS = ("tools", "tool", "tool_changes", "logprobs", "reasoning", "text", "environment")
_SCALARS = {str: "x", int: 0, float: 0.0, bool: False, object: {}}


def examples(annotation, *, deep=True):
    """Values of a type. Between them they have each member of each union, and each optional field in and out."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if is_typeddict(annotation):
        return _objects(annotation, deep)
    if origin in (Union, UnionType):
        return [value for member in arguments for value in examples(member, deep=deep)]
    if origin is Literal:
        return list(arguments)
    if origin in (Iterable, Sequence, list) or getattr(origin, "__name__", "") == "SequenceNotStr":
        return [[value] for value in examples(arguments[0], deep=deep)]
    if origin is dict:
        return [{}]
    if annotation is NoneType:
        return [None]
    return [_SCALARS[annotation]] if annotation in _SCALARS else []  # a file or a response's model is not JSON


@cache
def _objects(typed_dict, deep):
    fields, declared = get_type_hints(typed_dict), get_type_hints(typed_dict, include_extras=True)
    needed = [name for name in fields if "Required[" in str(declared[name])]
    values = {
        name: examples(fields[name], deep=deep and name not in _SHALLOW_FIELDS) for name in (fields if deep else needed)
    }
    least = {name: values[name][0] for name in needed}
    return [least, *(least | {name: value} for name in values for value in values[name])] if deep else [least]


@cache
def messages_of(name):
    """Each SDK is imported on first use, since together they take seconds to load."""
    if name == "anthropic":
        from anthropic.types import MessageParam
        from anthropic.types.beta import BetaMessageParam

        return examples(MessageParam | BetaMessageParam)
    if name == "openai-chat":
        from openai.types.chat import ChatCompletionMessageParam

        return examples(ChatCompletionMessageParam)
    from openai.types.responses import ResponseInputItemParam

    return examples(ResponseInputItemParam)
