"""Downloading an incident's ticket, flows and indicators."""

import io

import polars as pl
import pytest
from console.site import UPLOADER
from playwright.sync_api import expect

from flowvane.store import segments

FILES = ["ticket.md", "ticket.html", "flows.csv", "flows.json", "indicators.csv", "indicators.json"]


@pytest.fixture
def wide(listed):
    return max(listed, key=lambda each: each.flows)


@pytest.mark.parametrize("file", FILES)
def test_each_file_is_an_attachment_behind_the_guard(client, stranger, listed, file):
    upload = next(each for each in listed if UPLOADER in each.sources)
    path = f"/api/incidents/{upload.id}/export/{file}"
    assert stranger.get(path).status_code == 401
    answer = client.get(path)
    assert answer.headers["content-disposition"] == f'attachment; filename="{upload.id}-{file}"'
    assert UPLOADER in answer.text
    assert "<img" not in answer.text or not file.endswith("html")


def test_all_flows_and_what_is_not_there(client, wide):
    flows = client.get(f"/api/incidents/{wide.id}/export/flows.csv")
    assert len(pl.read_csv(io.BytesIO(flows.content))) == wide.flows > 800
    assert client.get(f"/api/incidents/{wide.id}/export/flows.exe").status_code == 404
    assert client.get("/api/incidents/0/export/flows.csv").status_code == 404


def test_the_page_saves_a_file_and_says_what_it_lacks(tab, visit, state, wide):
    segments.remove(state, [each.id for each in segments.listed(state, segments.FLOWS)])
    visit(f"/incidents/{wide.id}")
    with tab.expect_download() as download:
        tab.get_by_label("Download flows.csv").click()
    assert download.value.suggested_filename == f"{wide.id}-flows-200-of-{wide.flows}.csv"
    assert len(pl.read_csv(download.value.path())) == 200
    expect(tab.locator("#toast")).to_contain_text(f"keeps 200 of its {wide.flows} flows")
