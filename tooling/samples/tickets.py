"""A piece of work: one function's setting has to rise."""

from dataclasses import dataclass

from samples.project import Function


@dataclass(frozen=True)
class Ticket:
    key: str
    function: Function
    old: int
    new: int  # never asked of the same function twice

    @property
    def slug(self) -> str:
        return self.key.lower().replace("-", "_")

    def fill(self, template: str) -> str:
        """The text is unique to this ticket if the template has {key}, or both {name} and {new}."""
        return template.format(key=self.key, slug=self.slug, old=self.old, new=self.new, **vars(self.function))
