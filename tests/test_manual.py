"""The manual is true: its code runs and prints what it shows, and all that it names exists."""

import doctest
import re
import tomllib

import numpy as np
import pytest

import tinygrad_bp as tb
from docs import reference
from tests.manual import PAGES, ROOT, blocks, commands, follow, is_run, prose

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


@every_page
def test_its_python_runs_and_prints_what_is_shown(page, tmp_path):
    follow(page, tmp_path, shell=False)


@pytest.mark.parametrize(
    ("code", "shown", "error"),
    [
        ("print(1)", "2", AssertionError),
        ("1 / 0", "1", ZeroDivisionError),
        ("1 / 0", "ZeroDivisionError: other words", AssertionError),
        ("1 / 1", "ZeroDivisionError: ...", AssertionError),
        ("import warnings; warnings.warn('unshown')", "...", UserWarning),
    ],
)
def test_a_page_that_is_untrue_fails(code, shown, error, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```python\n{code}\n```\n\n```text\n{shown}\n```\n")
    with pytest.raises(error):
        follow(page, tmp_path, shell=False)


@every_page
def test_no_block_escapes_the_tests(page):
    assert "```" not in prose(page)
    for block in blocks(page):
        assert block.language in (["help"] if page.name == "api.md" else ["python", "sh"]), block


@every_page
def test_commands_that_are_not_run_name_real_things(page):
    shell = [block for block in blocks(page) if block.language == "sh"]
    for command in (each for block in shell for each in commands(block) if not is_run(each)):
        match command:
            case ["python3", "-m", "venv", ".venv"] | ["pip", "install", *_]:
                pass  # the extras are checked below
            case ["pytest", *paths]:
                assert all((ROOT / path).exists() for path in paths), command
            case ["python", "-m", module, *arguments]:
                check_module(module, arguments)
            case _:
                pytest.fail(f"no test knows the command {command}")


def check_module(module, arguments):
    """It can be run, and its folder's source spells each option and name that it is given."""
    path = ROOT / module.replace(".", "/")
    script = path / "__main__.py" if path.is_dir() else path.with_suffix(".py")
    assert script.is_file(), module
    source = "".join(file.read_text("utf-8") for file in script.parent.glob("*.py"))
    words = [word for word in arguments if re.fullmatch(r"-*[a-z][\w-]*", word)]
    assert [word for word in words if f'"{word}' not in source] == [], module


@every_page
def test_the_extras_files_and_modules_that_it_names_exist(page):
    extras = ",".join(re.findall(r'"(?:\.|tinygrad_bp)\[(.*?)\]', page.read_text("utf-8")))
    assert set(filter(None, extras.split(","))) <= PROJECT["optional-dependencies"].keys()

    quoted = " ".join(re.findall("`(.*?)`", prose(page)))
    for module in re.findall(r"python -m ([\w.]+)", quoted):
        check_module(module, [])
    package = ROOT / "tinygrad_bp"
    for path in re.findall(r"(?<!\S)(?:[a-z_]+/)+(?:[a-z_]\w*(?:\.\w+)?)?(?!\S)", quoted):
        assert any((base / path).exists() for base in [ROOT, package, package / "compiler"]), path


@every_page
def test_its_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_each_symptom_in_quotes_is_in_the_message_below_it():
    faq = (ROOT / "docs" / "faq.md").read_text("utf-8")
    symptoms = re.findall(r'^### "(.*?)"\n.*?```text\n(.*?)```', faq, re.DOTALL | re.MULTILINE)
    assert symptoms
    assert [words for words, message in symptoms if words not in message] == []


def test_the_examples_in_the_reference_give_what_they_show():
    text = "\n".join(block.code for block in blocks(ROOT / "docs" / "api.md"))
    names = {name: getattr(tb, name) for name in reference.public_names(tb)} | {"np": np}
    examples = doctest.DocTestParser().get_doctest(text, names, "api.md", None, 0)
    results = doctest.DocTestRunner(verbose=False).run(examples)
    assert results.attempted and not results.failed


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)\)", prose(ROOT / "README.md")))
    assert linked == {page.name for page in (ROOT / "docs").glob("*.md")}


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_reference_is_current(name):
    written = (reference.DOCS / name).read_text("utf-8")
    assert written == reference.PAGES[name](), "run python -m docs.reference"
