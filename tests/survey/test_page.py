"""The review page, in a real Chromium."""

import csv
import json
import re
import shutil

import numpy as np
import pytest
from astropy.table import Table
from matplotlib.path import Path as Polygon
from PIL import Image

from astro_nebula.review import merge_verdicts, write_review

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
DATA = re.compile(r'(?<=type="application/json">).*?(?=</script>)')


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=FLAGS.split())


@pytest.fixture
def visit(browser):
    """Open a page in one browser profile, offline. Script errors and requests fail the test."""
    context, problems = browser.new_context(offline=True), []
    context.on("weberror", lambda error: problems.append(error.error))
    context.on("request", lambda r: r.url.startswith(("file:", "blob:")) or problems.append(r.url))

    def open_page(path):
        page = context.new_page()
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert not problems


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def column(page, number):
    return page.locator(f"#rows .row > :nth-child({number})").all_text_contents()


def export(page, path):
    with page.expect_download() as download:
        page.click("#export")
    download.value.save_as(path)
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def import_text(page, text):
    page.evaluate("document.getElementById('message').textContent = ''")
    page.set_input_files(
        "#file", {"name": "v.csv", "mimeType": "text/csv", "buffer": text.encode()}
    )
    return page.wait_for_selector("#message:not(:empty)").text_content()


def test_the_outline_lies_on_the_nebula_in_the_picture(out):
    page = write_review(out)
    for view in json.loads(DATA.search(page.read_text(encoding="utf-8"))[0])["columns"]["view"][:5]:
        with Image.open(page.parent / view["picture"]) as image:
            _, r, difference = np.hsplit(np.array(image.convert("L"), float), 3)
        y, x = (np.indices(r.shape).reshape(2, -1) + 0.5) * 1000 / len(r)
        inside = Polygon(np.reshape(view["outline"], (-1, 2))).contains_points(np.c_[x, y])
        assert inside[difference.ravel() > 200].mean() > 0.9
        assert np.median(difference.ravel()[inside]) > 1.5 * np.median(r.ravel()[inside])
        assert (view["north"], view["east"]) == (0, -90)


def test_keys_undo_reload_and_export(visit, plain, out, tmp_path):
    ids = plain[2]["id"].tolist()
    page = visit(write_review(out))
    assert page.text_content("#id") == ids[0]
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 100)")
    press(page, *"1234567")
    expected = ["candidate", "spike", "CCD issue", "star", "diffuse", "moving", "very faint"]
    assert column(page, 4)[:7] == expected
    press(page, "u", "Control+z")
    assert page.text_content("#id") == ids[5]
    press(page, "Home", "ArrowDown", "0", "4", "u")
    expected[1], expected[5:] = "", ["", ""]

    page.reload()
    assert column(page, 4)[:7] == expected
    assert page.text_content("#id") == ids[1]
    assert page.text_content("#tally").startswith("4 of")
    export(page, tmp_path / "verdicts.csv")
    assert page.text_content("#unsaved") == ""
    press(page, "3")  # After the export, so the merge must not undo it.
    assert merge_verdicts(out, tmp_path / "verdicts.csv")["verdict"][:7].tolist() == expected
    assert column(visit(write_review(out)), 4)[:3] == ["candidate", "CCD issue", "CCD issue"]
    page.evaluate("localStorage.clear()")
    page.reload()
    assert column(page, 4)[:7] == expected


def test_import(visit, plain, out, tmp_path):
    a, b = plain[2]["id"][:2]
    page = visit(write_review(out))
    assert "“comet”" in import_text(page, f"id,verdict\n{a},star\n{b},comet\n")
    assert "columns id and verdict" in import_text(page, "a,b\n1,2\n")
    assert "not in ISO 8601" in import_text(page, f"id,verdict,time\n{a},star,01/02/2027 10:00")
    assert not any(column(page, 4))
    rows = f'{a};"x;\n""y""";Very Faint\r\n{b};;star\r\nJ1;;star'
    text = f"\ufeffTitle;;\r\n\r\nID;Note;Verdict\r\n{rows}"
    assert "Imported 2 verdicts. 1 are for" in import_text(page, text)
    assert column(page, 4)[:2] == ["very faint", "star"]
    assert "1 were older" in import_text(page, f"id,verdict,time\n{a},spike,2020-01-01T00:00:00Z")
    export(page, tmp_path / "verdicts.csv")
    press(page, "u")
    assert not any(column(page, 4))

    page.evaluate("localStorage.clear()")
    page.reload()
    assert "Imported 2" in import_text(page, (tmp_path / "verdicts.csv").read_text("utf-8"))


def test_names_stay_text_and_filters_work(visit, run, plain, frames, tmp_path):
    name = '=1+1,"</script><img src=x onerror=alert(1)>'
    prefix = "@<b>{{ x }}&amp;"
    for path in list(frames.iterdir()):
        path.rename(frames / (prefix + path.name))
    known = Table({"coord": plain[2]["coord"][1:2], "Name": [name], "PNstat": ["T"]})
    catalogue = run(frames, tmp_path / "<i>out", match=known, radius="1 arcsec")
    page = visit(write_review(tmp_path / "<i>out"))

    page.select_option("[name=status]", "true PN")
    assert column(page, 1) == [name]
    assert page.text_content("#match").startswith(name)
    assert prefix in page.text_content("#facts")
    assert page.locator("b, i, img[src=x]").count() == 0
    press(page, "1")
    [row] = export(page, tmp_path / "verdicts.csv")
    assert (row["match_name"], row["frame"]) == (f"'{name}", f"'{catalogue['frame'][1]}")
    assert merge_verdicts(tmp_path / "<i>out", tmp_path / "verdicts.csv")["verdict"][1]

    page.select_option("[name=status]", "no match")
    page.select_option("[name=sort]", "+diameter")
    page.locator("[name=smallest]").press_sequentially("7.1")
    page.fill("[name=score]", "0.95")
    rest = catalogue[(catalogue["match_name"] == "") & (catalogue["score"] >= 0.95)]
    rest = rest[rest["diameter"].value >= 7.1]
    assert 1 < len(rest) < len(catalogue) - 1
    assert column(page, 1) == rest["id"][rest["diameter"].round(1).argsort(kind="stable")].tolist()
    assert page.text_content("#tally").startswith("1 of")  # Typing digits judged nothing.
    page.fill("[name=text]", "no such object")
    assert page.is_visible("#empty")


def test_a_long_list_draws_only_the_rows_in_sight(visit, out):
    path = write_review(out)
    text = path.read_text(encoding="utf-8")
    data = json.loads(DATA.search(text)[0])
    data["columns"] = {name: values[:1] * 20_000 for name, values in data["columns"].items()}
    data["columns"]["id"] = [f"J{number}" for number in range(20_000)]
    path.write_text(DATA.sub(lambda _: json.dumps(data), text), encoding="utf-8")
    page = visit(path)
    press(page, "End", "5")
    assert (column(page, 1)[-1], column(page, 4)[-1]) == ("J19999", "diffuse")
    assert page.locator("body *").count() < 500
