"""The console and the report in headless browsers."""

import re
from dataclasses import replace

import pytest
from console.browsers import expect_selected, press, verdicts
from console.site import FIELDS, SERVER, TOKEN, UPLOADER, markup
from playwright.sync_api import expect

from flowvane.store import history, triage
from flowvane.watch import casework


def test_without_the_token_there_is_nothing_to_see(tab, listed):
    assert tab.goto("/incidents").status == 401
    expect(tab.get_by_role("heading")).to_have_text("Token needed")
    assert listed[0].id not in tab.content()


def test_the_token_leaves_the_address_bar_and_no_cookie_is_set(tab, visit, address):
    visit("/")
    assert (tab.url, tab.context.cookies()) == (f"{address}/", [])


def test_links_reloads_and_new_tabs_stay_signed_in(tab, visit, listed):
    visit("/incidents")
    tab.get_by_role("link", name=listed[0].summary).click()
    expect(tab.get_by_role("heading", level=1)).to_have_text(listed[0].summary)
    tab.reload()
    expect(tab.get_by_role("heading", level=1)).to_have_text(listed[0].summary)
    other = tab.context.new_page()
    other.goto(tab.url)
    assert other.title() == tab.title() != "Token needed · Flowvane"
    other.goto("/nowhere")
    expect(other.get_by_role("heading")).to_have_text("Not found")


def test_a_shared_link_asks_for_the_token_and_then_opens(tab, listed):
    tab.goto(f"/incidents/{listed[0].id}")
    tab.get_by_label("Token").fill(TOKEN)
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("heading", level=1)).to_have_text(listed[0].summary)


def test_the_printed_address_leads_on_to_a_shared_link(tab, visit, listed):
    tab.goto(f"/incidents/{listed[0].id}?token=wrong")
    expect(tab.get_by_role("alert")).to_contain_text("not this console's token")
    tab.goto(f"/?token={TOKEN}", wait_until="commit")
    expect(tab.get_by_role("heading", level=1)).to_have_text(listed[0].summary)
    visit("/")
    expect(tab.get_by_role("heading", level=1)).to_have_text("Overview")


def test_triage_and_undo_by_keyboard(tab, visit, state, listed):
    visit("/incidents")
    press(tab, "bjjjkba")  # nothing is selected for the first key, and none waits for an answer
    expect(tab.locator("#toast")).to_contain_text("Marked attack")
    assert verdicts(state, listed) == [None, "benign", "attack", None, None]
    expect(tab.locator("[data-incident]")).to_have_count(3)
    expect_selected(tab, listed[3])

    press(tab, "uu")
    expect(tab.locator("[data-incident]")).to_have_count(5)
    expect_selected(tab, listed[1])
    assert verdicts(state, listed) == [None] * 5

    with tab.expect_navigation():  # keys work only once the next page has loaded
        press(tab, ["Enter"])
    expect(tab.get_by_role("heading", level=1)).to_have_text(listed[1].summary)
    expect(tab.locator(".log")).to_contain_text("Undone by console")
    tab.go_back()
    expect_selected(tab, listed[1])


def test_triage_and_undo_by_mouse(tab, visit, state, listed):
    visit(f"/incidents/{listed[0].id}")
    tab.get_by_role("button", name="Benign").click()
    expect(tab.locator("header .tag")).to_have_text("benign")
    assert verdicts(state, listed)[0] == "benign"
    tab.locator("#toast").get_by_role("button", name="Undo").click()
    expect(tab.locator("header .tag")).to_have_count(0)
    assert verdicts(state, listed)[0] is None


def test_a_judged_incident_leads_to_the_next(tab, visit, listed):
    visit(f"/incidents/{listed[0].id}")
    press(tab, "aj")
    expect(tab.get_by_role("heading", level=1)).to_have_text(listed[1].summary)


def test_typing_and_the_help_give_no_verdicts(tab, visit, state, listed):
    visit("/incidents")
    press(tab, "j?")
    expect(tab.locator("#help")).to_be_visible()
    press(tab, ["b", "Escape", "/", *"scanned", "Enter"])
    tab.wait_for_url(re.compile("search=scanned"))  # and for its script to have run
    expect(tab.locator("[data-incident]")).to_have_count(4)
    tab.get_by_label("Kind").select_option("large_upload")
    expect(tab.locator(".empty")).to_contain_text("No incident matches")
    assert verdicts(state, listed) == [None] * 5


def test_news_arrives_without_moving_the_analyst(tab, visit, state, listed):
    tab.set_viewport_size({"width": 1100, "height": 400})
    visit("/incidents")
    press(tab, "jjj")
    expect_selected(tab, listed[2])
    before = tab.locator(".selected").bounding_box()["y"]
    casework.keep(state, [(replace(listed[0], id="abcdefabcdef", aliases=[], score=99), 0)])
    expect(tab.locator("[data-incident]").first).to_have_attribute("data-incident", "abcdefabcdef")
    expect_selected(tab, listed[2])
    assert tab.locator(".selected").bounding_box()["y"] == pytest.approx(before, abs=1)

    # When someone else takes it, the next key must not land on an incident that nobody has read.
    triage.give(state, listed[2].id, "attack", "a colleague")
    expect(tab.locator(".selected")).to_have_count(0)


def test_an_update_keeps_what_is_unfolded_and_scrolled(tab, visit, state, listed):
    scan = next(each for each in listed if each.kind == "port_scan")
    visit(f"/incidents/{scan.id}")
    tab.get_by_text("Flow ids").click()
    tab.locator(".scroller").evaluate("flows => flows.scrollTop = 500")
    press(tab, "a")
    expect(tab.locator(".log")).to_contain_text("by console")
    expect(tab.locator(".ids")).to_be_visible()
    assert tab.locator(".scroller").evaluate("flows => flows.scrollTop") == 500


def test_a_page_says_when_it_is_out_of_date(tab, visit, folder):
    visit("/")
    folder.rename(folder.with_name("moved"))
    expect(tab.locator("#trouble")).to_contain_text("holds no state")


def test_rolling_back_and_resuming(tab, visit, state):
    for reason in ("older", "newer"):
        history.add_version(state, history.Models(reason, 1, 0, {}))
    visit("/models")
    tab.get_by_role("button", name="Roll back").first.click()
    expect(tab.locator("#pinned")).to_be_visible()
    assert history.active_version(state) == history.versions(state)[1].version
    history.add_version(state, history.Models("newer than the page", 1, 0, {}))
    tab.get_by_role("button", name="Resume learning").click()
    expect(tab.locator("#pinned")).to_have_count(0)
    assert state.fact("pinned") is None


def test_markup_stays_text(tab, visit, cli, logs, listed, tmp_path):
    (upload,) = (each for each in listed if UPLOADER in each.sources)
    visit(f"/incidents/{upload.id}")
    press(tab, "a")
    expect(tab.locator("#toast")).to_contain_text(markup("name"))
    cli("scan", logs, "--report", tmp_path / "report.html")
    for url in (None, (tmp_path / "report.html").as_uri()):
        if url:
            tab.goto(url)
        assert all(markup(field) in tab.text_content("main") for field in FIELDS)
        expect(tab.locator(".planted")).to_have_count(0)


def test_pages_fit_a_phone_and_load_nothing_from_elsewhere(tab, visit, address, listed):
    tab.set_viewport_size({"width": 360, "height": 700})
    loaded = []
    tab.on("request", lambda request: loaded.append(request.url))
    for path in ("/", "/incidents", f"/incidents/{listed[0].id}", f"/hosts/{SERVER}", "/questions"):
        visit(path)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360, path
    assert all(url.startswith(address) for url in loaded)
