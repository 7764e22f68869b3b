"""`rdata`, extended so that no function, fitted model or other object in a workspace hides the data beside it.

An R file is one stream with no index, so every object has to be parsed to reach the next.
"""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rdata.conversion import SimpleConverter
from rdata.parser import RData, RObject, RObjectInfo, RObjectType, parse_data
from rdata.parser._parser import BYTECODE_SPECIAL_SET
from rdata.parser._xdr import ParserXDR

from policysearch.formats.reading import NOT_DATA

USUAL_HEADER = re.compile(rb"(RDX[23]\n)?X\n")  # of what `save` and `saveRDS` write by default
DEEPEST = 20_000  # nested calls: `rdata` recurses for each variable of a workspace, and each term of a function

# The types in R's serialization format that `rdata` does not parse.
WEAK_REFERENCE = 23
RAW = 24
PERSISTENT = 247
PACKAGE = 248
BASE_NAMESPACE = 250
UNBOUND_VALUE = 252
SKIPPED = (WEAK_REFERENCE, RAW, PERSISTENT, PACKAGE, BASE_NAMESPACE, UNBOUND_VALUE)
TYPE_BITS = 0xFF
HAS_ATTRIBUTES = 1 << 9

CODE = (RObjectType.CLO, RObjectType.ENV, RObjectType.LANG, RObjectType.BCODE, RObjectType.PROM)


def load(content: bytes, compact_vectors: dict[bytes, Any]) -> tuple[Any, bool]:
    """What an unpacked R file holds, and whether it is a workspace.

    Args:
        compact_vectors: `rdata`'s constructors of the vectors that R stores in short form.
    """
    with _deep_recursion():
        parsed = _parse(content, compact_vectors)
        return _DataConverter().convert(parsed), parsed.object.info.type is RObjectType.LIST


@contextmanager
def _deep_recursion() -> Iterator[None]:
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual, DEEPEST))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)


def _parse(content: bytes, compact_vectors: dict[bytes, Any]) -> RData:
    header = USUAL_HEADER.match(content)
    if header is None:
        return parse_data(content, altrep_constructor_dict=compact_vectors)
    body = memoryview(content)[header.end() :]
    parser = _SkippingParser(body, expand_altrep=True, altrep_constructor_dict=compact_vectors)
    parsed = parser.parse_all()
    parser.check_complete()
    return parsed


class _SkippingParser(ParserXDR):
    """Reads past the `SKIPPED` types, none of which can be part of a model, and gives NULL for them."""

    def parse_R_object(
        self,
        reference_list: list[RObject] | None = None,
        bytecode_rep_list: list[RObject | None] | None = None,
        info_int: int | None = None,
    ) -> RObject:
        references = [] if reference_list is None else reference_list
        if info_int is not None and RObjectType(info_int) in BYTECODE_SPECIAL_SET:  # a part of compiled code
            return super().parse_R_object(references, bytecode_rep_list, info_int)
        flags = int.from_bytes(self.file.read(4), "big")
        if flags & TYPE_BITS in SKIPPED:
            return self._skip(flags, references)
        self.file.seek(-4, io.SEEK_CUR)
        return super().parse_R_object(references)  # a whole object shares nothing with any compiled code around it

    def _skip(self, flags: int, references: list[RObject]) -> RObject:
        """Read the rest of the object that begins with these flags."""
        kind = flags & TYPE_BITS
        info = RObjectInfo(RObjectType.NILVALUE, object=False, attributes=False, tag=False, gp=0, reference=0)
        null = RObject(info, value=None, attributes=None, tag=None)
        if kind == RAW:
            self.file.read(self.parse_int())
        if kind in (PERSISTENT, PACKAGE):  # a zero, and then a list of names
            self.parse_int()
            for _ in range(self.parse_int()):
                self.parse_R_object(references)
        if kind in (PERSISTENT, PACKAGE, WEAK_REFERENCE):  # later objects may refer back to these
            references.append(null)
        if flags & HAS_ATTRIBUTES:
            self.parse_R_object(references)
        return null


class _DataConverter(SimpleConverter):
    """Gives None for code and for fitted models, and `NOT_DATA` for an object that `rdata` cannot convert."""

    def _convert_next(self, data: Any) -> Any:
        if not isinstance(data, RObject):
            return super()._convert_next(data)
        if data.info.type in CODE:
            return None
        try:
            value = super()._convert_next(data)
        except (ValueError, TypeError, KeyError, AssertionError, NotImplementedError):
            return NOT_DATA
        # A fit is a list that keeps the call that made it. Its parts, such as a glm's matrix R, are not the user's.
        is_fit = data.info.object and isinstance(value, dict) and value.get("call", NOT_DATA) is None
        return None if is_fit else value
