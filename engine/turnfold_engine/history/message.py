"""One native message, read and counted once."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any, NamedTuple, TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from turnfold_engine.base.hashing import digest, digest_of
from turnfold_engine.base.parts import Json, Kind, Media, Part, Role, strings
from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_engine.formats import Clue, Format, Reading
from turnfold_engine.history.counting.media import measure
from turnfold_engine.history.counting.prices import ciphertext_tokens, price, rough_price
from turnfold_protocol.host import AttachmentInfo
from turnfold_protocol.settings import ImageRule
from turnfold_protocol.surrogates import was_mended

PART_TOKENS = 4  # what a provider's template puts around each block

# For each part, the tokens of its text. It is 0 where that is not counted, or is not what the message's digest covers.
TextTokens: TypeAlias = tuple[int, ...]

decode_message = msgspec.json.Decoder(dict[str, Any]).decode
_PLACEHOLDER = Part(Kind.OPAQUE, (), unseen=True)  # gives a position to a message in which the model sees nothing


class Attachment(Struct, frozen=True):
    media: Media
    info: AttachmentInfo
    price: int | None
    rough_price: int  # what is counted while it has no price


_NO_ATTACHMENTS: dict[int, Attachment] = {}  # Most messages share this, to save memory.


class Message(Struct, frozen=True, gc=False):
    raw: bytes
    role: Role
    parts: list[Part]
    tokens: tuple[int, ...]
    text_tokens: TextTokens
    attachments: dict[int, Attachment]  # by position in `parts`
    digest: bytes  # covers only what the model sees
    raw_digest: bytes
    mended: bool
    clues: tuple[Clue, ...]

    @property
    def reading(self) -> Reading:
        """What its format read."""
        return Reading(self.role, [] if self.parts[0] is _PLACEHOLDER else self.parts)


class Reader(NamedTuple):
    """Everything that reading a message depends on. Messages read by an equal reader can be reused."""

    format: Format
    tokenizer: Tokenizer
    image_rule: ImageRule
    price_key: tuple[str | None, ...] = ()  # when this changes, the host is asked for its prices again

    def read(self, raw: bytes, native: Json, counted: Mapping[bytes, TextTokens] = {}) -> Message:
        """`counted` has what this tokenizer has found in some messages, by their digests."""
        role, parts = reading = self.format.read(native)
        clues = tuple(self.format.clues(native, reading))
        parts = parts or [_PLACEHOLDER]
        attachments: dict[int, Attachment] = {}
        texts, hashed = [], []
        for at, part in enumerate(parts):
            if part.media:
                attachments[at] = self._attachment(part.media)
            texts.append(text := attachments[at].info.id if part.media else visible_text(part))
            hashed.append(_hashed(part, text))
        seen_digest = digest_of((self.format.name, role, hashed))
        tokens = text_tokens = tuple(map(self._text_tokens, parts, texts, counted.get(seen_digest) or repeat(0)))
        if not all(text_tokens) or any(part.ciphertext or part.embedded or part.beside for part in parts):
            tokens = tuple(map(self._tokens, parts, text_tokens, map(attachments.get, range(len(parts)))))
        attachments = attachments or _NO_ATTACHMENTS
        raw_digest, mended = digest(raw), was_mended(raw)
        return Message(raw, role, parts, tokens, text_tokens, attachments, seen_digest, raw_digest, mended, clues)

    def block_tokens(self, text: str) -> int:
        """The tokens of a block that holds this text."""
        return PART_TOKENS + self.tokenizer.count(text)

    def _text_tokens(self, part: Part, text: str, counted: int) -> int:
        return 0 if part.unseen or part.media or part.hashed_as else counted or self.block_tokens(text)

    def _tokens(self, part: Part, text_tokens: int, attachment: Attachment | None) -> int:
        if part.unseen:
            return 0
        if attachment:
            return _attachment_tokens(attachment)
        plain, encrypted = text_tokens or self.block_tokens(visible_text(part)), ciphertext_tokens(part)
        # The provider reads reasoning from its ciphertext, of which the text is a copy or a summary.
        own = max(plain, encrypted) if part.kind is Kind.REASONING else plain + encrypted
        if part.beside:
            own += self.block_tokens(part.beside)
        return own + sum(map(self._embedded_tokens, part.embedded))

    def _embedded_tokens(self, media: Media) -> int:
        """Base64 of no known type may be no file at all, so a short run of it costs no more than it would as text."""
        held = self._attachment(media)
        return min(held.rough_price, len(media.data or "")) if held.price is None else held.price

    def _attachment(self, media: Media) -> Attachment:
        size = measure(media)
        info = AttachmentInfo(
            id=digest_of((media.media_type, media.data, media.url)).hex(),
            media_type=media.media_type,
            bytes=size.bytes,
            width=size.width,
            height=size.height,
            name=media.name,
        )
        rule = self.image_rule
        return Attachment(media, info, price(media, size, rule, self.tokenizer.count), rough_price(media, size, rule))


def _hashed(part: Part, text: str) -> tuple[Kind, str, bool, bytes]:
    if part.hashed_as:
        return _hashed(part.hashed_as, visible_text(part.hashed_as))
    # Texts are hashed as bytes, since msgspec would leave a UTF-8 copy attached to each that is not ASCII.
    return part.kind, part.call_id, part.error_flag, text.encode()


def visible_text(part: Part) -> str:
    return call_text(part.name, part.input) if part.kind is Kind.CALL else part.text


def call_text(name: str, arguments: Any) -> str:
    return "\n".join([name, *strings(arguments)])


def repriced(message: Message, prices: Mapping[str, int]) -> Message:
    """The message with the host's prices, by attachment id, in place of the sizing rule's."""
    attachments = {
        at: replace(held, price=prices.get(held.info.id, held.price)) for at, held in message.attachments.items()
    }
    tokens = [_attachment_tokens(attachments[at]) if at in attachments else n for at, n in enumerate(message.tokens)]
    return replace(message, attachments=attachments, tokens=tuple(tokens))


def _attachment_tokens(attachment: Attachment) -> int:
    return attachment.rough_price if attachment.price is None else attachment.price
