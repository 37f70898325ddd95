"""A model as one SQL query.

It is built as a syntax tree, so names and categories stay text in every dialect. The distances are
written out in place: a subquery's working columns would come out with the table's own.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import sqlglot
from sqlglot import exp

from swiftcluster.data.preparation import Preparation
from swiftcluster.data.refit import table_columns
from swiftcluster.errors import Option, OptionError
from swiftcluster.formats.batch import tidied
from swiftcluster.formats.cleaning.categories import category_key
from swiftcluster.numeric import Array
from swiftcluster.wording import quoted

if TYPE_CHECKING:
    from swiftcluster.clustering import Clustering

DIALECTS = ("sqlite", "duckdb", "postgres", "bigquery", "snowflake", "spark")
_ALIAS = "t"
_MOST_TERMS = 50_000  # Groups x columns. Warehouses refuse a query of a few megabytes.
_MOST_OPERANDS = 50  # SQLite limits both a function's arguments and an expression's depth.
_LONGEST_LINE = 600
_SPACES = 9, 10, 13, 160  # Besides the plain one.

Sql = Any  # One of sqlglot's expressions.


def to_sql(
    clustering: "Clustering",
    table_name: str | Sequence[str],
    dialect: str,
    column: str,
    name_column: str | None,
    balanced: bool,
) -> str:
    preparation, schema = clustering.predictor.preparation, clustering.predictor.preparation.schema
    if dialect not in DIALECTS:
        raise OptionError(Option("dialect"), f" is {dialect!r:.40}; choose {', '.join(DIALECTS)}")
    if schema.names is None or (table_columns(schema) or [*schema.names]) != [*schema.names]:
        raise ValueError(
            "SQL needs a model of plain, named columns; this one was fitted on vectors"
        )
    if clustering.centers.size > _MOST_TERMS:
        raise ValueError(f"a query holds up to {_MOST_TERMS:,} groups x columns; this has more")
    if name_column is not None and not clustering.names:
        raise OptionError(Option("name_column"), " needs a model whose groups have names")
    parts = table_name.split(".") if isinstance(table_name, str) else list(table_name)
    if not 1 <= len(parts) <= 3 or not all(isinstance(part, str) and part for part in parts):
        raise ValueError(f"the table's name is {table_name!r:.60}; give one like sales.customers")
    writer, order = _Writer(preparation, dialect), clustering.predictor.tie_order.tolist()
    prices = clustering.balanced_predictor.prices if balanced else None
    costs = [
        writer.cost(clustering.prepared_centers[group], 0 if prices is None else prices[group])
        for group in order
    ]
    choices = [(column, [exp.convert(group) for group in order], exp.convert(-1))]
    if name_column is not None and (names := clustering.names):
        choices.append((name_column, [writer.text(names[group]) for group in order], exp.null()))
    selected: list[Sql] = [exp.Column(this=exp.Star(), table=exp.to_identifier(_ALIAS))]
    for name, answers, blank in choices:
        least = _folded(
            costs,
            lambda first, *rest: exp.Least(this=first, expressions=[*rest], ignore_nulls=False),
        )
        nearest = _case(least.copy(), list(zip(costs, answers, strict=True)))
        choice = _case(None, [(writer.has_no_group(), blank)], nearest)
        selected.append(exp.Alias(this=choice, alias=writer.name(name)))
    table = exp.Table(
        **dict(zip(("this", "db", "catalog"), map(writer.name, reversed(parts)), strict=False)),
        alias=exp.TableAlias(this=exp.to_identifier(_ALIAS)),
    )
    query = exp.select(*selected, copy=False).from_(table, copy=False)
    return query.sql(dialect, pretty=writer.is_plain, max_text_width=_LONGEST_LINE)


class _Writer:
    """The expressions for a row of the table, prepared as `predict` prepares it."""

    def __init__(self, preparation: Preparation, dialect: str) -> None:
        self._preparation, self._schema, self._dialect = preparation, preparation.schema, dialect
        names, categories = self._schema.names or (), self._schema.categories or {}
        stops = itertools.accumulate(len(categories.get(name, [None])) for name in names)
        self._places = dict(
            zip(names, map(slice, *zip(*itertools.pairwise([0, *stops]), strict=True)), strict=True)
        )
        globe, columns = preparation.globe, self._schema.columns or ()
        self._coordinates = [columns[place] for place in globe or ()]
        # Places are points of a sphere, whose third axis is the last of a centre's columns.
        self._height = [(name, slice(len(columns), None)) for name in self._coordinates[:1]]
        self.is_plain = True  # Whether laying the query out in lines can change none of its text.
        self._categories, self._coding = categories, self._schema.coding

    def name(self, text: str) -> Sql:
        return self._checked(exp.to_identifier(text, quoted=True), text)

    def text(self, text: str) -> Sql:
        return self._checked(exp.Literal.string(text), text)

    def _checked(self, token: Sql, text: str) -> Sql:
        """Refuses text that the dialect has no spelling for."""
        self.is_plain &= text.isprintable() and "SQLGLOT" not in text
        if text.replace(" ", "").replace("_", "").isalnum():
            return token
        try:
            read = [each.text for each in sqlglot.tokenize(token.sql(self._dialect), self._dialect)]
        except sqlglot.errors.SqlglotError:
            read = []
        if read != [text] or "\0" in text:
            raise ValueError(f"{quoted(text)} cannot be written in {self._dialect}; rename it")
        return token

    def _cell(self, name: str) -> Sql:
        # Unqualified, a column that SQLite cannot find would be taken as text.
        return exp.Column(this=self.name(name), table=exp.to_identifier(_ALIAS))

    def cost(self, center: Array, price: float) -> Sql:
        """What is least for the row's group. A missing value adds nothing.

        It is the squared distance plus the price. Under cosine, it is half of that less 1, times
        the row's length, which then need not be divided by.
        """
        cosine, terms = self._preparation.metric == "cosine", []
        for name, places in [*self._places.items(), *self._height]:
            own = center[places]
            if known := self._categories.get(name):
                unseen = 0 if cosine else np.square(own).sum()
                costs = -own if cosine else unseen + 1 - 2 * own
                terms.append(self._by_word(name, known, costs, _number(unseen), _number(0)))
                continue
            value = self._prepared(name, places.start)
            term = _times(value, _number(-own[0])) if cosine else _squared(_less(value, own[0]))
            terms.append(_or_zero(term) if self._preparation.missing == "ignore" else term)
        if price and cosine:
            terms.append(_times(_number(price / 2), exp.Sqrt(this=self._squared_length())))
        elif price:
            terms.append(_number(price))
        return _joined(exp.Add, terms)

    def _squared_length(self) -> Sql:
        terms = [
            self._by_word(name, known, [1] * len(known), _number(0), _number(0))
            if (known := self._categories.get(name))
            else _or_zero(_squared(self._prepared(name, places.start)))
            for name, places in self._places.items()
        ]
        return _joined(exp.Add, terms)

    def has_no_group(self) -> Sql:
        """Under `missing="error"`, where `predict` would refuse the table, any gap is enough."""
        values = (
            self._by_word(name, (), (), _number(1), exp.null())
            if name in self._categories
            else self._feature(name, places.start)
            for name, places in self._places.items()
        )
        gaps = [value.is_(exp.null()) for value in values]
        lacking = _joined(exp.And if self._preparation.missing == "ignore" else exp.Or, gaps)
        if self._preparation.metric == "cosine":
            return exp.Or(this=lacking, expression=self._squared_length().eq(0))
        return lacking

    def _value(self, name: str) -> Sql:
        """A column as a number, or NULL."""
        if self._coding and (answers := self._coding.ordered.get(name)):
            return self._by_word(name, answers, range(1, len(answers) + 1), exp.null(), exp.null())
        value: Sql = exp.cast(self._cell(name), "DOUBLE")
        codes = list(map(_number, self._coding.missing_numbers if self._coding else ()))
        if self._preparation.missing == "ignore" and self._dialect not in ("sqlite", "bigquery"):
            codes.append(exp.cast(exp.Literal.string("NaN"), "DOUBLE"))  # It equals itself there.
        for code in codes:
            value = exp.Nullif(this=value, expression=code)
        return value

    def _feature(self, name: str, place: int) -> Sql:
        """The same, but for a coordinate one of the sphere's axes."""
        if name not in self._coordinates:
            return self._value(name)
        latitude, longitude = (
            _over(self._value(each), 180 / math.pi) for each in self._coordinates
        )
        if place == self._schema.width:  # It is NULL where either coordinate is.
            nothing = _times(_number(0), longitude)
            return exp.paren(exp.Add(this=exp.func("SIN", latitude), expression=nothing))
        along = exp.func("COS" if name == self._coordinates[0] else "SIN", longitude)
        return _times(exp.func("COS", latitude), along)

    def _prepared(self, name: str, place: int) -> Sql:
        preparation, value = self._preparation, self._feature(name, place)
        if (
            preparation.knees is not None
            and name not in self._coordinates
            and preparation.knees[place]
        ):
            size = _over(exp.Abs(this=value.copy()), preparation.knees[place])
            logarithm = exp.Ln(this=exp.Add(this=_number(1), expression=size))
            value = _times(exp.Sign(this=value), logarithm)
        if preparation.offsets is not None:
            value = exp.paren(_less(value, preparation.offsets[place]), copy=False)
        return value if preparation.divisors is None else _over(value, preparation.divisors[place])

    def _by_word(self, name: str, words: Sequence[str], numbers: Any, unseen: Sql, gap: Sql) -> Sql:
        """The number for a cell's word. As in `predict`, letter case and spacing do not count."""
        # Models of 0.1.0 may have categories that differ in nothing else.
        loose = len(set(map(category_key, words))) == len(words)
        cell = exp.Coalesce(this=exp.cast(self._cell(name), "TEXT"), expressions=[self.text("")])
        pairs = [*zip(words, map(_number, numbers), strict=True)]
        pairs += [
            (word, gap) for word in ("", *(self._coding.missing_values if self._coding else ()))
        ]

        def key(text: Sql) -> Sql:
            return exp.Lower(this=text) if loose else text

        branches = [
            (key(self.text(spelling)), number)
            for word, number in pairs
            for spelling in _spellings(tidied(word) if loose else word)
        ]
        return _case(key(_tidied(cell) if loose else cell), branches, unseen)


def _spellings(word: str) -> Iterator[str]:
    """How a warehouse may turn a value of this category into text."""
    yield word
    if word.removeprefix("-").isdecimal():
        yield f"{word}.0"
    elif word in ("True", "False"):
        yield str(int(word == "True"))


def _tidied(text: Sql) -> Sql:
    space = exp.Literal.string(" ")
    others = [exp.Chr(expressions=[exp.convert(code)]) for code in _SPACES]
    for old in *others, *(exp.Literal.string(" " * run) for run in (4, 2, 2, 2)):
        text = exp.Replace(this=text, expression=old, replacement=space.copy())
    return exp.Trim(this=text)


def _number(value: float) -> Sql:
    """With an exponent, since some databases take 0.1 as a decimal of few digits."""
    digits = repr(abs(float(value)))
    literal = exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)
    return exp.Neg(this=literal) if value < 0 else literal


def _less(value: Sql, number: float) -> Sql:
    return (exp.Add if number < 0 else exp.Sub)(this=value, expression=_number(abs(number)))


def _over(value: Sql, number: float) -> Sql:
    return exp.Div(this=value, expression=_number(number), typed=True)


def _case(subject: Sql, branches: list[tuple[Sql, Sql]], otherwise: Sql = None) -> Sql:
    ifs = [exp.If(this=when.copy(), true=then.copy()) for when, then in branches]
    return exp.Case(this=subject, ifs=ifs, default=otherwise)


def _times(one: Sql, other: Sql) -> Sql:
    return exp.Mul(this=one, expression=other)


def _squared(value: Sql) -> Sql:
    return exp.Pow(this=value, expression=exp.convert(2))


def _or_zero(value: Sql) -> Sql:
    return exp.Coalesce(this=value, expressions=[_number(0)])


def _joined(operator: Any, operands: list[Sql]) -> Sql:
    def chained(*some: Sql) -> Sql:
        whole = functools.reduce(lambda one, other: operator(this=one, expression=other), some)
        return exp.paren(whole, copy=False)

    return _folded(operands, chained)


def _folded(operands: list[Sql], join: Callable[..., Sql]) -> Sql:
    """Joins a few operands at a time, and then the results."""
    while len(operands) > 1:
        runs = (
            operands[at : at + _MOST_OPERANDS] for at in range(0, len(operands), _MOST_OPERANDS)
        )
        operands = [join(*run) if len(run) > 1 else run[0] for run in runs]
    return operands[0]
