"""The made-up project that the agent works on: the back end of a shop, whose functions each hold one setting."""

from dataclasses import dataclass
from random import Random

_NOUNS = [
    "order", "invoice", "refund", "shipment", "coupon", "basket", "payout", "review", "parcel", "receipt",
]  # fmt: skip
_VERBS = [
    "load", "export", "validate", "archive", "merge", "reconcile", "publish", "retry", "expire", "audit", "index",
    "notify", "split", "restore", "approve", "price", "sync", "cancel", "translate", "schedule",
]  # fmt: skip
_SETTINGS = ["batch_size", "page_size", "max_rows", "chunk_size", "queue_depth", "daily_quota"]
_FIELDS = ["customer_id", "created_at", "currency", "region", "status", "total_cents", "warehouse", "channel"]
_PASSAGES = [
    "    rows = [row for row in rows if row.{field} is not None]",
    "    rows.sort(key=lambda row: (row.{field}, row.id))",
    '    if not rows:\n        log.info("no {noun}s to {verb}")\n        return []',
    "    latest = {{row.{field}: row for row in rows}}\n    rows = list(latest.values())",
    "    with store.transaction():\n        for row in rows:\n            store.touch(row.id, {field}=row.{field})",
    '    metrics.count("{noun}.{verb}", len(rows), by="{field}")',
    "    for row in rows:\n        if row.{field} in store.blocked:\n            raise Rejected(row.id, row.{field})",
    '    # 日本の店舗では {field} が空のことがある\n    rows = [row.with_default("{field}") for row in rows]',
]


@dataclass(frozen=True)
class Function:
    name: str
    path: str
    setting: str


class Project:
    def __init__(self, random: Random) -> None:
        self.files: dict[str, str] = {}
        self.functions: list[Function] = []
        for noun in _NOUNS:
            self._add_module(noun, random)
        self.sources = list(self.files)

    def lines(self, path: str) -> list[str]:
        return self.files[path].splitlines()

    def line_of(self, function: Function) -> int:
        """The number of its `def` line, counted from 1."""
        source = self.files[function.path]
        return source.count("\n", 0, source.index(f"def {function.name}(")) + 1

    def head_of(self, function: Function) -> list[str]:
        """Its `def` line, its docstring and the line of its setting."""
        start = self.line_of(function) - 1
        return self.lines(function.path)[start : start + 3]

    def value_of(self, function: Function) -> int:
        return int(self.head_of(function)[-1].split()[2])

    def _add_module(self, noun: str, random: Random) -> None:
        path = f"src/shop/{noun}s.py"
        sections = [
            f'"""Everything that happens to {noun}s."""\n\nimport logging\n\nfrom shop import metrics\n'
            f"from shop.store import Rejected, Row, Store\n\nlog = logging.getLogger(__name__)"
        ]
        for verb in random.sample(_VERBS, random.choice([4, 6, 8, 10, 12, 14, 20])):
            function = Function(f"{verb}_{noun}s", path, random.choice(_SETTINGS))
            self.functions.append(function)
            sections.append(_source(function, verb, noun, random))
        self.files[path] = "\n\n\n".join(sections) + "\n"


def _source(function: Function, verb: str, noun: str, random: Random) -> str:
    passages = random.sample(_PASSAGES, random.randint(3, 6))
    return "\n".join(
        [
            f"def {function.name}(store: Store, since: int = 0) -> list[Row]:",
            f'    """{verb.capitalize()} the {noun}s that changed after `since`."""',
            f"    {function.setting} = {random.randrange(20, 200, 10)}",
            f'    rows = store.fetch("{noun}s", since=since, limit={function.setting})',
            *(passage.format(field=random.choice(_FIELDS), noun=noun, verb=verb) for passage in passages),
            "    return rows",
        ]
    )
