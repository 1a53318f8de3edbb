"""The page that `forage simulate --report` writes, in headless Chromium."""

import re
import subprocess

from playwright.sync_api import expect


def test_a_simulations_report_defines_its_terms_and_tells_its_lines_apart(page, tmp_path):
    rivals = "default greedy ren ren-greedy ren-diversity ren-uncertainty linucb click-ucb popular random".split()
    report, policies = tmp_path / "report.html", ",".join(["oracle", *rivals])
    command = ["forage", "simulate", "syn-s", "--steps", "20", "--seeds", "1", "--policy", policies, "--report", report]
    subprocess.run(command, check=True)
    page.goto(report.as_uri())
    expect(page.locator("tr", has=page.get_by_role("rowheader", name="oracle"))).to_contain_text("no rival")
    expect(page.locator("strong", has_text="oracle")).to_have_count(0)
    expect(page.locator("body")).to_contain_text(re.compile("one standard error.*The measure is", re.DOTALL))
    assert all(page.locator("tbody td.words").all_inner_texts())
    lines = page.locator("figure").first.locator("polyline[stroke-width='2']")
    colours = lines.evaluate_all("lines => lines.map(line => line.getAttribute('stroke'))")
    assert len(set(colours)) == len(colours) > 8
