import re
import xml.etree.ElementTree as ET

from docs.pictures import make


def test_one_script_makes_every_picture_of_the_manual(tmp_path):
    (tmp_path / "pictures").mkdir()
    make.main(tmp_path)

    pages = "".join(page.read_text("utf-8") for page in make.DOCS.glob("*.md"))
    linked = set(re.findall(r"\(pictures/(\w+\.svg)\)", pages))
    assert linked == {path.name for path in (tmp_path / "pictures").iterdir()}
    for name in linked:
        made = tmp_path / "pictures" / name
        assert (make.DOCS / "pictures" / name).exists() and made.stat().st_size < 150_000
        assert re.search("grad|δ", "".join(ET.parse(made).getroot().itertext()))
