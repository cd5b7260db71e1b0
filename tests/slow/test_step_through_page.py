"""The step-through page, driven in headless Chromium as a reader would drive it."""

import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import tinygrad_bp as tb


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need chromium on PATH, as from: apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a root's page. Whatever the test does, it may log nothing and load only itself."""
    path = tmp_path / "steps.html"
    page = browser.new_page(viewport={"width": 1366, "height": 768}, offline=True)
    complaints, requests = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(root, names):
        page.goto(tb.step_through(root, path, names).as_uri())
        return page

    yield open_page
    page.close()
    assert complaints == []
    assert requests == [path.as_uri()]


@pytest.fixture
def scalars(visit):
    a, b = tb.Value(2.0), tb.Value(-3.0)
    c = a * b
    d = c + a
    loss = d**2
    return visit(loss, locals())


@pytest.fixture
def xor(visit):
    """The XOR network's page, and its values and gradients as derived by hand in NumPy."""
    random = np.random.default_rng(0)
    first, second = random.uniform(-1, 1, (3, 5)), random.uniform(-1, 1, (5, 1))
    x, y = np.array([1.0, 0.0, 1.0]), np.array([1.0])
    w_ih, w_ho = tb.Value(first), tb.Value(second)
    z_h = x @ w_ih
    a_h = z_h.sigmoid()
    z_o = a_h @ w_ho
    y_hat = z_o.sigmoid()
    error = y_hat - y
    square = error**2
    total = square.sum()
    loss = 0.5 * total
    loss.backward()
    page = visit(loss, locals())

    hidden = 1 / (1 + np.exp(-x @ first))
    output = 1 / (1 + np.exp(-hidden @ second))
    miss = output - y
    delta_o = miss * output * (1 - output)
    delta_h = second @ delta_o * hidden * (1 - hidden)
    values = {"z_h": x @ first, "a_h": hidden, "z_o": hidden @ second, "y_hat": output}
    values |= {"error": miss, "square": miss**2, "total": miss**2, "loss": miss**2 / 2}
    gradients = {"loss": 1, "total": 0.5, "square": 0.5, "error": miss, "y_hat": miss}
    gradients |= {"z_o": delta_o, "a_h": second @ delta_o, "z_h": delta_h}
    gradients |= {"w_ho": np.outer(hidden, delta_o), "w_ih": np.outer(x, delta_h)}
    return page, {"value": values, "gradient": gradients}


def shown(page, panel):
    """For each box whose value or gradient can be seen, its numbers."""
    texts = page.locator(f".box:has(.{panel})").evaluate_all(
        "(boxes, parts) => boxes.map(box => parts.map(part => box.querySelector(part).innerText))",
        [".name", f".{panel}"],
    )
    return {
        name: [float(entry) for entry in numbers.replace("−", "-").split()]
        for name, numbers in texts
        if numbers.strip()
    }


def active(page):
    return page.inner_text(".active .name")


def arithmetic(page):
    return " ".join(page.inner_text("#arithmetic").split())


def in_view(page, selector):
    stage = page.locator("#stage").bounding_box()
    return all(
        stage[start] <= box[start] and box[start] + box[size] <= stage[start] + stage[size]
        for box in (found.bounding_box() for found in page.locator(selector).all())
        for start, size in [("x", "width"), ("y", "height")]
    )


def test_each_number_appears_at_its_step_and_goes_when_stepping_back(scalars):
    page = scalars
    values, gradients = {"a": [2], "b": [-3]}, {}
    history = [(dict(values), {})]
    for name, value, written in [
        ("c", -6, "c = a × b = 2 × (−3) = −6"),
        ("d", -4, "d = c + a = (−6) + 2 = −4"),
        ("loss", 16, "loss = d ** 2 = (−4) ** 2 = 16"),
    ]:
        page.click("#next")
        values[name] = [value]
        assert (active(page), arithmetic(page)) == (name, written)
        assert (shown(page, "value"), shown(page, "gradient")) == (values, {})
        history.append((dict(values), {}))

    for name, gradient in [("loss", 1), ("d", -8), ("c", -8), ("b", -16), ("a", 16)]:
        page.click("#next")
        gradients[name] = [gradient]
        assert active(page) == name
        assert re.findall(r"= (\S+)", arithmetic(page))[-1].replace("−", "-") == str(gradient)
        assert (shown(page, "value"), shown(page, "gradient")) == (values, gradients)
        history.append((values, dict(gradients)))
    # a is used twice: it gets −8 through d, and 24 through c.
    assert page.locator("path.lit").count() == 2
    assert "= −8 + 24 = 16" in arithmetic(page)
    assert page.is_disabled("#next")

    for earlier in reversed(history[:-1]):
        page.click("#previous")
        assert (shown(page, "value"), shown(page, "gradient")) == earlier
    assert page.is_disabled("#previous")


def test_the_xor_network_shows_the_deltas_derived_by_hand(xor):
    page, expected = xor
    for panel, by_hand in expected.items():
        to_come = set(by_hand)
        while to_come:
            assert not to_come & shown(page, panel).keys()
            page.keyboard.press("ArrowRight")
            name = active(page)
            to_come.remove(name)
            # Half a unit in the last place shown: three digits, or four decimals in an array.
            wanted = pytest.approx(np.ravel(by_hand[name]), rel=5e-3, abs=5e-5)
            assert shown(page, panel)[name] == wanted
            assert in_view(page, ".active")
    assert page.is_disabled("#next")


def test_the_xor_network_and_all_its_text_fit_on_a_laptop(xor):
    page, _ = xor
    page.keyboard.press("End")
    assert in_view(page, ".box")
    overflowing = page.locator(".box, .name, .formula, .note, #card").evaluate_all(
        "all => all.filter(e => e.scrollWidth > e.clientWidth || e.scrollHeight > e.clientHeight)"
        ".map(e => e.innerText)"
    )
    assert overflowing == []


def test_keys_slider_and_clicks_move_between_steps(scalars):
    page = scalars
    page.focus("#slider")
    for key, step in [
        *[("ArrowLeft", 0), ("ArrowRight", 1), ("Space", 2), ("PageDown", 3), ("PageUp", 2)],
        *[("End", 8), ("ArrowRight", 8), ("ArrowLeft", 7), ("Home", 0)],
    ]:
        page.keyboard.press(key)
        assert page.inner_text("#counter") == f"Step {step} of 8"
        assert page.input_value("#slider") == str(step)
    page.fill("#slider", "5")
    assert shown(page, "gradient") == {"loss": [1], "d": [-8]}
    page.click(".box:has(.name:text-is('b'))")
    assert page.inner_text("#title") == "The gradient of b"


def test_pan_zoom_and_fit(scalars):
    page = scalars
    box = page.locator(".box").last
    start = box.bounding_box()
    x, y = start["x"] + 20, start["y"] + 20
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x - 100, y + 30, steps=3)
    page.mouse.up()
    moved = start | {"x": start["x"] - 100, "y": start["y"] + 30}
    assert box.bounding_box() == pytest.approx(moved, abs=1)
    assert page.inner_text("#counter") == "Step 0 of 8"  # a drag is no click

    page.click("#zoom-in")
    assert box.bounding_box()["width"] == pytest.approx(1.25 * start["width"], abs=1)
    page.mouse.move(x, y)
    page.mouse.wheel(0, 400)
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert box.bounding_box()["width"] < start["width"]
    page.click("#fit")
    assert box.bounding_box() == pytest.approx(start, abs=1)


def test_the_view_follows_the_steps_of_a_long_graph(visit):
    value = tb.Value(1.0)
    for _ in range(20):
        value = value * 2
    page = visit(value, {})
    assert not in_view(page, ".box")
    for _ in range(41):
        page.keyboard.press("ArrowRight")
        assert in_view(page, ".active")
    page.keyboard.press("0")
    assert in_view(page, ".box")


@pytest.mark.parametrize(
    "name",
    [
        "</script><script>console.log(1)",
        "<img src=x onerror=console.log(1)>",
        "<!--<script>",
        "\"'&amp;{a}\\N$data${1}",
        "权重",
    ],
)
def test_hostile_names_stay_text(visit, name):
    w = tb.Value(3.0)
    page = visit(w * 2, {name: w})
    page.keyboard.press("ArrowRight")
    assert f"{name} × 2" in arithmetic(page)
    page.keyboard.press("End")
    assert active(page) == name
    assert page.inner_text("#title") == f"The gradient of {name}"
    assert name in arithmetic(page)
    assert shown(page, "gradient")[name] == [2]
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
