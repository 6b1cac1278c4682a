"""In a browser, every action lands on what the analyst meant, or on nothing."""

import re
import shutil
import subprocess

import pytest
from console.browsers import expect_selected, in_both_browsers, press, verdicts
from console.site import TOKEN
from playwright.sync_api import expect

from flowvane.store import cases, listings, triage


def in_force(state):
    log = listings.verdict_log(state).items
    return [(each.incident, each.label, each.author) for each in log if not each.undone]


def expect_toast(tab, words):
    expect(tab.locator("#toast")).to_contain_text(words)


@pytest.mark.parametrize("is_the_last", [False, True])
def test_a_key_typed_ahead_spares_the_incident_that_was_left(
    tab, visit, state, listed, is_the_last
):
    if is_the_last:
        triage.give_all(state, [each.id for each in listed[1:]], "attack", "a colleague")
    visit(f"/incidents/{listed[0].id}")
    press(tab, "ajb")
    heading = "Incidents" if is_the_last else listed[1].summary
    expect(tab.get_by_role("heading", level=1)).to_have_text(heading)
    assert verdicts(state, listed)[0] == "attack"


def test_a_change_of_mind_leaves_one_verdict(tab, visit, state, listed):
    visit(f"/incidents/{listed[0].id}")
    press(tab, "ba")
    expect_toast(tab, "Marked attack")
    expect_toast(tab, "look-alikes")
    assert in_force(state) == [(listed[0].id, "attack", "console")]
    tab.get_by_role("button", name="Undo attack").click()
    expect_toast(tab, "Undone")
    assert in_force(state) == []


@in_both_browsers
def test_two_analysts_at_once(new_tab, state, listed):
    day, night = tabs = new_tab(), new_tab()
    for tab, name in zip(tabs, ("day shift", "night shift"), strict=True):
        # Its timers stand still, so the page learns of the other analyst only when it acts.
        tab.add_init_script("window.setTimeout = () => {}")
        tab.goto(f"/incidents/{listed[0].id}?token={TOKEN}")
        tab.get_by_label("Your name").fill(name)
    day.get_by_role("button", name="Benign").click()
    expect_toast(day, "Marked benign")
    night.get_by_role("button", name="Attack").click()
    expect_toast(night, "it is now marked benign by day shift")
    assert in_force(state) == [(listed[0].id, "benign", "day shift")]

    night.get_by_role("button", name="Change to attack").click()
    expect_toast(night, "Marked attack")
    day.locator("#toast").get_by_role("button", name="Undo").click()
    expect_toast(day, "replaced by night shift")
    press(day, "u")
    expect_toast(day, "no verdict to undo")
    assert in_force(state) == [(listed[0].id, "attack", "night shift")]


def test_undo_outlasts_a_lost_request_and_a_reload(tab, visit, state, listed):
    visit("/incidents")
    press(tab, "jbba")
    expect_toast(tab, "Marked attack")
    tab.route("**/api/verdicts/undo", lambda route: route.abort(), times=1)
    press(tab, "u")
    expect_toast(tab, "not answering")
    press(tab, "u")
    expect_toast(tab, "Undone")
    assert verdicts(state, listed)[:3] == ["benign", "benign", None]
    tab.reload()
    press(tab, "u")
    expect_toast(tab, "Undone")
    assert verdicts(state, listed)[:3] == ["benign", None, None]
    visit("/verdicts")
    tab.get_by_role("button", name="Undo").click()
    expect_toast(tab, "Undone")
    assert in_force(state) == []


def test_the_focused_row_is_the_one_judged(tab, visit, state, listed):
    visit("/incidents")
    press(tab, ["j", *["Tab"] * 8])  # a row has a link, two buttons and a box
    expect_selected(tab, listed[2])
    press(tab, "b")
    expect_toast(tab, "Marked benign")
    assert verdicts(state, listed) == [None, None, "benign", None, None]


@in_both_browsers
def test_controls_match_the_list_after_back_and_forward(tab, visit):
    def expect_controls(severity, kind):
        tab.wait_for_url(re.compile(f"severity={severity}&kind={kind}&"))
        expect(tab.get_by_label("Severity")).to_have_value(severity)
        expect(tab.get_by_label("Kind")).to_have_value(kind)

    visit("/incidents")
    tab.get_by_label("Severity").select_option("critical")
    expect_controls("critical", "")
    tab.get_by_label("Kind").select_option("host_sweep")
    expect_controls("critical", "host_sweep")
    tab.evaluate("history.back()")
    expect_controls("critical", "")
    tab.evaluate("history.forward()")
    expect_controls("critical", "host_sweep")


def test_a_group_is_judged_and_undone_as_one(tab, visit, state, listed):
    visit("/incidents")
    group = tab.locator("[data-ids]").first
    ids = group.get_attribute("data-ids").split()
    group.click()
    tab.get_by_role("button", name=re.compile("Mark .*benign")).click()
    expect_toast(tab, f"Marked benign: {len(ids)} incidents")
    assert len(ids) > 1 and sorted(id for id, _, _ in in_force(state)) == sorted(ids)
    press(tab, "u")
    expect(tab.locator("[data-incident]")).to_have_count(5)
    assert in_force(state) == []


def test_notes_and_closing(tab, visit, state, listed):
    visit(f"/incidents/{listed[0].id}")
    tab.get_by_label("Note", exact=True).press_sequentially("bad\nbox")
    tab.get_by_role("button", name="Add note").click()
    tab.locator("#case").get_by_role("button", name="Close").click()
    expect(tab.locator("#stage")).to_have_text("closed")
    assert [each.text for each in cases.journal(state, listed[0].id)] == ["bad\nbox", ""]
    assert in_force(state) == []


def test_on_a_phone_nothing_is_covered_and_the_flows_say_that_they_scroll(
    tab, visit, listed, monkeypatch
):
    monkeypatch.setattr(listings, "PAGE_SIZE", 3)
    tab.set_viewport_size({"width": 360, "height": 600})
    visit("/incidents")
    press(tab, "jb")
    expect_toast(tab, "Marked benign")
    tab.evaluate("scrollTo(0, document.documentElement.scrollHeight)")
    link = tab.get_by_role("link", name="Next").bounding_box()
    assert 0 < link["y"] + link["height"] <= tab.locator("#toast").bounding_box()["y"]
    visit(f"/incidents/{listed[0].id}")
    expect(tab.get_by_text("Scroll sideways").last).to_be_visible()


@in_both_browsers
@pytest.mark.skipif(not shutil.which("pdftotext"), reason="there is no pdftotext on PATH")
def test_a_printed_incident_has_all_its_flows_and_no_controls(tab, visit, client, state, listed):
    scan = next(each for each in listed if each.kind == "port_scan")
    cases.add_note(state, scan, "Asked its owner.", "day shift")
    visit(f"/incidents/{scan.id}")
    read = subprocess.run(["pdftotext", "-", "-"], input=tab.pdf(), capture_output=True, check=True)
    printed = "".join(read.stdout.decode().split())
    flows = client.get(f"/api/incidents/{scan.id}").json()["flows"]
    assert "Askeditsowner." in printed and "Addnote" not in printed and "Overview" not in printed
    assert len(flows) == 200 and all(flow["ts"][11:23] in printed for flow in flows)
    assert "Flowid" in printed and printed.count("onerror") >= len(flows)  # the last column
