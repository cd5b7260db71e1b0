import re
import xml.etree.ElementTree as ET

from docs.pictures import make


def test_one_script_makes_the_whole_gallery(tmp_path):
    page = (make.DOCS / "gallery.md").read_text("utf-8")
    emptied = re.sub("```text\n.*?```", "```text\n```", page, flags=re.DOTALL)
    (tmp_path / "gallery.md").write_text(emptied, "utf-8")
    (tmp_path / "pictures").mkdir()
    make.main(tmp_path)

    assert (tmp_path / "gallery.md").read_text("utf-8") == page, "run python -m docs.pictures.make"
    linked = set(re.findall(r"\(pictures/(\w+\.svg)\)", page))
    assert linked == {path.name for path in (tmp_path / "pictures").iterdir()}
    for name in linked:
        made = tmp_path / "pictures" / name
        assert (make.DOCS / "pictures" / name).exists() and made.stat().st_size < 150_000
        assert re.search("grad|δ", "".join(ET.parse(made).getroot().itertext()))
