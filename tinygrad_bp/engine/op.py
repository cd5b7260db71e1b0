"""An operation is one record: a name, a NumPy function and its derivative rules."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

Rule = Callable[..., Any]


class Op:
    """A forward function with one rule per input, or None for an input that has no gradient.

        tanh = Op("tanh", np.tanh, lambda g, y, x: g * (1 - y * y), reads="y")

    A rule takes the upstream gradient, the result and the inputs, and returns the gradient of its
    own input. It uses only operators, NumPy functions and other ops, so the same rule runs on
    floats, arrays and Tensors. Keyword options reach the forward function and the rules alike.

    reads        the arguments whose numbers the rules use, as one string for all rules or one
                 each. Only those are kept for backward; of the rest, a rule may ask the shape.
    elementwise  each entry of the result depends on the same entry of the inputs alone
    view         the result may share its first input's memory; any other result must be new
    dtypes       "common": the inputs are promoted to one dtype; "float": to a floating one;
                 "same": they must agree already; "own": each stays as it is
    expects      what the inputs must be like, to finish the error "matmul expects ..."
    formula      for show, where the rules are not elementwise: what they do, as in "g @ b.T"
    """

    keeps = False  # see JointOp
    takes_pending = False  # see Pending

    def __init__(
        self,
        name: str,
        forward: Callable[..., Any],
        *rules: Rule | None,
        reads: str | tuple[str, ...] | None = None,
        elementwise: bool = False,
        view: bool = False,
        dtypes: Literal["common", "float", "same", "own"] = "common",
        expects: str = "",
        formula: str | tuple[str, ...] = "",
    ) -> None:
        self.name = name
        self.forward = forward
        self.rules = rules
        self.elementwise = elementwise
        self.view = view
        self.dtypes = dtypes
        self.expects = expects
        self.formula = formula
        each = reads if isinstance(reads, tuple) else [reads] * len(rules)
        self.reads = [_positions(rule, names) for rule, names in zip(rules, each, strict=True)]
        self.all_reads: set[int] = set().union(*self.reads)

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        """Compute on plain numbers and arrays, unless an input knows how to record the call."""
        for operand in inputs:
            if hasattr(operand, "__apply_op__"):
                return operand.__apply_op__(self, *inputs, **options)
        output = self.forward(*inputs, **options)
        return output[0] if self.keeps else output

    def positions_read(self, needed: Sequence[object]) -> set[int]:
        """Which of (result, *inputs) it takes to find the gradients of the needed inputs."""
        if all(needed):
            return self.all_reads
        positions: set[int] = set()
        for index, need in enumerate(needed):
            if need:
                positions |= self.reads[index]
        return positions

    def gradients(
        self, g: Any, values: Sequence[Any], needed: Sequence[object], options: dict[str, Any]
    ) -> Sequence[Any]:
        """The gradient of each needed input, and None for the rest; values is (result, *inputs)."""
        if len(needed) == 1 and self.rules[0]:
            return (self.rules[0](g, *values, **options),)
        gradients = []
        for index, rule in enumerate(self.rules):
            gradients.append(rule(g, *values, **options) if rule and needed[index] else None)
        return gradients

    def __repr__(self) -> str:
        return f"Op({self.name!r})"


class JointOp(Op):
    """An op whose one rule returns all the gradients: for shared work, or any number of inputs.

    The rule also gets `needed`, with a true entry for each input that wants a gradient. With
    `keeps`, forward returns (result, by-products) and the rule gets the latter as `kept`. Higher
    derivatives find the by-products again from Tensors, so such a forward is written like a rule.
    """

    def __init__(
        self, name: str, forward: Rule, rule: Rule, *, keeps: bool = False, **traits: Any
    ) -> None:
        reads = traits.get("reads")
        rules = [rule] * len(reads) if isinstance(reads, tuple) else [rule]
        super().__init__(name, forward, *rules, **traits)
        self.rule = rule
        self.keeps = keeps

    def positions_read(self, needed: Sequence[object]) -> set[int]:
        if self.keeps:
            return self.reads[0].union(range(1, len(needed) + 1))
        return self.all_reads if len(self.reads) == 1 else Op.positions_read(self, needed)

    def gradients(
        self, g: Any, values: Sequence[Any], needed: Sequence[object], options: dict[str, Any]
    ) -> Sequence[Any]:
        gradients: Sequence[Any] = self.rule(g, *values, needed=needed, **options)
        return gradients


class Pending:
    """A gradient that puts off becoming an array until np.asarray asks; see ops/patches.py.

    Any rule may return one. Only the rule of an op with `takes_pending` is given one.
    """


def _positions(rule: Rule | None, names: str | None) -> set[int]:
    """Where the named arguments of a rule stand among (result, *inputs). No names means all."""
    if rule is None:
        return set()
    code = rule.__code__
    arguments = code.co_varnames[1 : code.co_argcount]
    read = arguments if names is None else names.split()
    if not set(read) <= set(arguments):
        raise ValueError(f"reads={names!r} must name some of the rule's arguments {arguments}")
    return set(map(arguments.index, read))
