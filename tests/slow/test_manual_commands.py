"""The manual's shell blocks run too, among its Python blocks, and print what it shows."""

import pytest

from tests.manual import PAGES, blocks, commands, follow, is_run


def has_commands(page):
    shell = [block for block in blocks(page) if block.language == "sh"]
    return any(is_run(command) for block in shell for command in commands(block))


@pytest.mark.parametrize("page", list(filter(has_commands, PAGES)), ids=lambda page: page.name)
def test_a_reader_can_follow_it(page, tmp_path):
    follow(page, tmp_path, shell=True)
