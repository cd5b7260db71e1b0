"""The written derivation: its formulas, its numbers, and what it says when it has none."""

import re
from pathlib import Path

import numpy as np
import pytest

import tinygrad_bp as tb
from tests.op_samples import SAMPLES
from tinygrad_bp import nn
from tinygrad_bp.drawing import formulas, terms
from tinygrad_bp.drawing.derivation import explain, steps
from tinygrad_bp.drawing.graph import describe
from tinygrad_bp.drawing.names import Names
from tinygrad_bp.ops import arithmetic, products

CASES = [
    pytest.param(op, sample, id=f"{op.name}-{number}")
    for op, samples in SAMPLES.items()
    for number, sample in enumerate(samples)
    if op.rules
]


def graph_of(root, **names):
    return describe(root, Names(names), 200)


def equation(derivation, left):
    """The sides of the equation that starts with `left`, and its remarks, as one line."""
    block = []
    for line in str(derivation).splitlines():
        if line.startswith(f"  {left} ") or line == f"  {left}" or (block and line[:3] == "   "):
            block.append(line)
        elif block:
            break
    return " ".join(" ".join(block).split())


def run(op, sample):
    """The op's vertex, and the inputs that need a gradient by their index."""
    inputs = [
        tb.tensor(x, requires_grad=x.dtype.kind == "f") if isinstance(x, np.ndarray) else x
        for x in sample.inputs
    ]
    result = op(*inputs, **sample.options)
    graph = graph_of(result, y=result, **{f"x{i}": x for i, x in enumerate(inputs)})
    tracked = {i: x for i, x in enumerate(inputs) if getattr(x, "requires_grad", False)}
    return result, graph, tracked


@pytest.mark.parametrize(("op", "sample"), CASES)
def test_every_record_has_a_formula_and_it_gives_the_rules_numbers(op, sample):
    result, graph, tracked = run(op, sample)
    vertex = graph.vertices[-1]
    found = {step.vertex.name: step.gradient for step in steps(graph)}
    assert "∂y/∂" in str(explain(result, {"y": result}))
    assert r"\partial y" in explain(result, {"y": result}).latex()

    g = np.random.default_rng(0).normal(size=result.shape)
    arriving = terms.Term("name", text="g", value=g)
    for index, x in tracked.items():
        local = formulas.local_derivative(vertex, index)
        assert local.formula
        (of_sum,) = tb.autograd.grad(result.sum(), x, retain_graph=True)
        np.testing.assert_allclose(found[f"x{index}"], of_sum.numpy(), atol=1e-12)
        if op.elementwise:
            assert "∂" not in local.formula
            evaluated = terms.evaluate(formulas.slope(vertex, index))
            np.testing.assert_allclose(*np.broadcast_arrays(evaluated, local.numbers), atol=1e-12)
            continue
        # A display formula can be checked too, if it is all operators on plain matrices.
        assert local.numbers is None
        if all(np.ndim(value) in (0, 2) for value in sample.inputs):
            evaluated = terms.evaluate(formulas.contribution(vertex, index, arriving))
            if evaluated is not None:
                (wanted,) = tb.autograd.grad(result, x, tb.tensor(g), retain_graph=True)
                np.testing.assert_allclose(*np.broadcast_arrays(evaluated, wanted.numpy()))


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda z: z.sigmoid(), "a(1 − a)"),
        (lambda z: z.tanh(), "1 − a²"),
        (lambda z: z.relu(), "[a > 0]"),
        (lambda z: z**3, "3z²"),
        (lambda z: z**-2, "−2 / z³"),
        (lambda z: 1 / z, "−1 / z²"),
        (lambda z: z.sqrt(), "1 / (2a)"),
        (lambda z: z.cos(), "−sin(z)"),
        (lambda z: 2 - z, "−1"),
    ],
)
@pytest.mark.parametrize("start", [0.5, [0.5, 2.0]], ids=["Scalar", "Tensor"])
def test_formulas_read_as_written_by_hand(function, wanted, start):
    z = tb.Value(start)
    a = function(z)
    vertex = graph_of(a, z=z, a=a).vertices[-1]
    index = next(i for i, parent in enumerate(vertex.node.parents) if parent)
    assert formulas.local_derivative(vertex, index).formula == wanted


def test_a_product_shows_its_transposes_and_its_sum_over_a_batch():
    x, w = tb.Value(np.ones((4, 2, 3))), tb.Value(np.ones((3, 5)))
    vertex = graph_of(products.matmul(x, w), x=x, W=w).vertices[-1]
    assert [formulas.local_derivative(vertex, i).formula for i in (0, 1)] == ["g Wᵀ", "Σ(xᵀ g)"]


def test_the_xor_network_as_tensors_reads_as_its_deltas():
    random = np.random.default_rng(0)
    w_ih, w_ho = (tb.Value(random.uniform(-0.2, 0.2, shape)) for shape in [(3, 5), (5, 1)])
    x, y = tb.tensor([1.0, 0.0, 1.0]).double(), tb.tensor([1.0]).double()
    z_h = x @ w_ih
    a_h = z_h.sigmoid()
    z_o = a_h @ w_ho
    ŷ = z_o.sigmoid()
    L = 0.5 * ((ŷ - y) ** 2).sum()
    derivation = explain(L)
    assert "= ŷ − y =" in equation(derivation, "∂L/∂ŷ")
    assert "= ∂L/∂ŷ · ŷ(1 − ŷ) = (ŷ − y) · ŷ(1 − ŷ) =" in equation(derivation, "∂L/∂z_o")
    assert "= (∂L/∂z_o w_hoᵀ) · a_h · (1 − a_h) =" in equation(derivation, "∂L/∂z_h")
    assert "= a_hᵀ ∂L/∂z_o =" in equation(derivation, "∂L/∂w_ho")
    assert "= xᵀ ∂L/∂z_h =" in equation(derivation, "∂L/∂w_ih")
    assert w_ih.grad is None
    L.backward()
    assert str(explain(L)) == str(derivation)


def test_the_xor_network_as_scalars_reads_as_its_deltas():
    x = [tb.Value(value, label=f"x{i}") for i, value in enumerate([1.0, 0.5, 1.0])]
    w = [[tb.Value(0.1 * (i - h), label=f"w{i}{h}") for i in range(3)] for h in range(5)]
    u = [tb.Value(0.1 * h - 0.15, label=f"u{h}") for h in range(5)]
    z = [sum(weight * source for weight, source in zip(row, x, strict=True)) for row in w]
    a = [each.sigmoid() for each in z]
    z_o = sum(weight * source for weight, source in zip(u, a, strict=True))
    ŷ = z_o.sigmoid()
    L = 0.5 * (ŷ - 1) ** 2
    derivation = explain(L)
    assert "= (ŷ − 1) · ŷ(1 − ŷ) =" in equation(derivation, "∂L/∂z_o")
    assert "= ∂L/∂z_o · u2 · a[2] · (1 − a[2]) =" in equation(derivation, "∂L/∂z[2]")
    assert "= ∂L/∂z_o · a[2] =" in equation(derivation, "∂L/∂u2")
    assert "= ∂L/∂z[2] · x1 =" in equation(derivation, "∂L/∂w12")


def test_a_value_used_twice_shows_each_share():
    x = tb.Value(3.0)
    a = 2 * x
    b = x**2
    L = a * b
    assert equation(explain(L), "∂L/∂x") == (
        "∂L/∂x = ∂L/∂b · 2x + ∂L/∂a · 2 = 6 · 2 · 3 + 9 · 2 = 36 + 18 = 54 "
        "(used twice: the shares add up)"
    )
    assert x.grad == 0


def test_steps_go_backward_through_every_value():
    x = tb.Value(3.0)
    L = (x + 1) * 2
    found = steps(graph_of(L, L=L, x=x))
    assert [(step.vertex.name, step.gradient) for step in found] == [("L", 1), ("v1", 2), ("x", 2)]
    assert found[-1].lines == ["∂L/∂x = ∂L/∂v1", "      = 2"]


def test_a_broadcast_input_gets_a_sum():
    b, x = tb.Value([1.0]), tb.tensor([1.0, 2.0])
    z = x * b
    assert equation(explain(z), "∂z/∂b").startswith("∂z/∂b = Σ(∂z/∂z · x) =")
    assert "gradients of its sum" in str(explain(z))


def test_an_activation_gets_a_generic_line_with_its_own_numbers():
    def tanh(z):
        return 2 * z

    z = tb.Value(0.5)
    a = nn.Activation(tanh, lambda z: 7 + 0 * z)(z)
    L = 3 * a
    assert equation(explain(L), "∂L/∂z").startswith("∂L/∂z = ∂L/∂a · ∂a/∂z =")
    assert equation(explain(L), "∂L/∂z").endswith("= 3 · 7 = 21")


def test_a_functions_backward_is_not_run():
    calls = []

    class Double(tb.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return 2 * x

        @staticmethod
        def backward(ctx, g):
            calls.append(g)
            return 2 * g

    x = tb.Value([1.0, 2.0])
    y = Double.apply(x)
    L = y.sum()
    assert equation(explain(L), "∂L/∂x") == "∂L/∂x = ∂L/∂y ∂y/∂x (no numbers before backward())"
    L.backward()
    assert equation(explain(L), "∂L/∂x") == "∂L/∂x = ∂L/∂y ∂y/∂x = [2, 2] (its .grad as it is now)"
    assert len(calls) == 1


def test_a_changed_value_is_never_put_into_a_formula():
    w, x = tb.Value([2.0]), tb.Value([3.0])
    h = x + 1
    L = (w * h).sum()
    L.backward()
    tb.optim.SGD([w], lr=10).step()
    derivation = explain(L)
    assert equation(derivation, "∂L/∂h") == "∂L/∂h = w = 2 (as the last backward() left it)"
    assert equation(derivation, "∂L/∂w") == "∂L/∂w = h = 4 (w has changed since the forward pass)"


def test_dropped_values_leave_the_formula():
    x = tb.Value(np.ones(1000))
    h = x + 1
    a = h.tanh()
    L = a.sum()
    assert "shape (1000,)" in equation(explain(L), "∂L/∂h")
    L.backward()
    assert equation(explain(L), "∂L/∂h").endswith("1 − a² (the numbers were not kept)")


def test_a_grad_that_has_added_up_is_told_from_this_pass():
    x = tb.Value(3.0)
    L = 2 * x
    L.backward()
    L.backward()
    assert equation(explain(L), "∂L/∂x").startswith("∂L/∂x = 2 (its .grad is 4,")


def test_a_long_graph_is_cut_and_still_counts_every_share():
    w = tb.Value(1.0)
    L = w
    for _ in range(3000):
        L = L + w
    derivation = explain(L, max_nodes=20)
    assert "2,981 more values are left out" in str(derivation)
    assert equation(derivation, "∂L/∂w").endswith(
        "+ … = 3001 (used 3,001 times: the shares add up)"
    )


def test_two_values_of_one_name_are_not_merged():
    first, second = tb.Value(2.0, label="w"), tb.Value(3.0, label="w")
    assert "w · w" in str(explain(arithmetic.mul(first, second)))


def test_latex_typesets_names_and_keeps_them_text():
    w_1 = tb.Value(2.0)
    odd = tb.Value(1e-5, label="$\\input{x}%\n</b>")
    y_hat = w_1 * odd
    derivation = explain(y_hat)
    latex = derivation.latex()
    assert r"\frac{\partial \hat{y}}{\partial w_{1}}" in latex
    assert r"1.00 \times 10^{-5}" in latex
    assert r"\$\backslash \text{input}\{\text{x}\}\%" in latex
    assert "</b>" not in latex
    assert derivation._repr_latex_() == f"$$\n{latex}\n$$"


def test_a_sum_over_a_broadcast_says_what_it_sums():
    b, x = tb.Value([1.0]), tb.tensor([1.0, 2.0, 3.0])
    L = (x + b).sum()
    assert equation(explain(L), "∂L/∂b") == "∂L/∂b = Σ(∂L/∂v1) = Σ([1, 1, 1]) = 3"


def test_the_manual_shows_what_its_example_prints(capsys):
    manual = (Path(__file__).parents[1] / "docs" / "explain.md").read_text(encoding="utf-8")
    code, printed = re.findall(r"```\w+\n(.*?)```", manual, re.DOTALL)[:2]
    exec(code, {})
    assert capsys.readouterr().out == printed


def test_settings_indices_and_nameless_constants_are_written_out():
    table = tb.Value([[1.0], [2.0]])
    rows = nn.functional.embedding(tb.tensor([1, 0]), table)
    a = nn.functional.leaky_relu(rows, 0.2)
    derivation = explain(a * np.array([3.0, 4.0]))
    assert equation(derivation, "rows") == "rows = table[[1, 0]]"
    assert re.fullmatch(r"a = leaky_relu\(rows, \w+=0.2\)", equation(derivation, "a"))
    assert equation(derivation, "v1") == "v1 = [3, 4]"
