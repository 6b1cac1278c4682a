"""The offline report, and the charts and names that it shares with the console."""

import io
import re
from dataclasses import replace

import pytest
from console.site import FIELDS, markup
from hypothesis import given
from hypothesis import strategies as st
from markupsafe import escape
from pypdf import PdfReader

from flowvane.outputs import scan_report
from flowvane.outputs.charts import chart
from flowvane.store.history import Hour


@pytest.mark.parametrize("remembering", [False, True])
def test_markup_stays_text_and_nothing_is_loaded(cli, logs, tmp_path, remembering):
    state = ("--state", tmp_path / "state") if remembering else ()
    assert cli("scan", logs, "--report", tmp_path / "report.html", *state).code == 0
    html = (tmp_path / "report.html").read_text()
    for field in FIELDS:
        assert escape(markup(field)) in html, field
    assert not re.search(r"<(img|script|link)|url\(|@import|\u202e", html)


def test_in_print_it_is_a_few_full_pages_that_name_the_input(cli, logs, tmp_path, browser):
    assert cli("scan", logs, "--report", tmp_path / "report.html").code == 0
    with browser.new_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        pages = PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
        incidents = page.locator("article").count()
        page.locator("details[id^=flows] summary").first.click()
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 688, "height": 1000})  # A4 less its margins
        cut = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).length"
        assert page.locator("html, .card, .scroller").evaluate_all(cut) == 0
        tall = "each => each.scrollHeight - each.clientHeight"
        assert page.locator("details[open] .scroller").evaluate(tall) == 0
    text = "".join(pages[0].extract_text().split())
    assert re.search(re.escape(str(logs)) + r",scannedon\d{4}-\d\d-\d\d", text)
    assert len(pages) < incidents and "--all" not in text


def test_past_the_worst_few_each_incident_gets_a_line(listed, tmp_path):
    many = [replace(listed[0], id=f"{n:012x}") for n in range(scan_report.MOST + 3)]
    scan_report.write(tmp_path / "report.html", many, {}, [], [])
    html = (tmp_path / "report.html").read_text()
    assert (html.count("data-incident"), html.count("<article")) == (len(many), scan_report.MOST)
    assert set(re.findall(r'href="#(\w+)"', html)) <= set(re.findall(r' id="(\w+)"', html))


def test_one_quiet_hour(tmp_path):
    scan_report.write(tmp_path / "report.html", [], {}, [Hour(492_336, 1, 1, 0)], ["All quiet."])
    html = (tmp_path / "report.html").read_text()
    assert "No incidents to list" in html and "2026-03-02 00:00 UTC: 1 flow<" in html


hours = st.integers(0, 900_000) | st.integers(492_000, 494_000)


@given(st.dictionaries(hours, st.integers(0, 10**10), min_size=1), st.booleans())
def test_a_chart_loses_no_count_and_stays_in_its_frame(counts, log):
    drawn = chart(counts.items(), log=log)
    assert sum(bar.value for bar in drawn.bars) == sum(counts.values())
    assert all(0 <= bar.x <= 100.001 - drawn.bar_width for bar in drawn.bars)
    assert all(0 < bar.height <= 100.001 for bar in drawn.bars)
    assert drawn.labels and drawn.bar_width > 0.5


def test_a_wrong_clock_does_not_flatten_a_chart():
    drawn = chart([(0, 1), *((492_336 + hour, 100) for hour in range(72))])
    assert (drawn.unit, len(drawn.bars), len(drawn.cuts)) == ("hour", 73, 1)
