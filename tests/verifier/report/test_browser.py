"""The page as a browser lays it out."""

import base64
import dataclasses
import re

import pytest

from attest.labels import record_evaluation, record_predictions
from tests.support.browser import chromium
from verifier import Finding, make_report
from verifier.api import examine
from verifier.core.verdict import BlindRegion, decide
from verifier.report.api import report_of

HOSTILE = "\"'></td></pre></title><u id=x>{{7*7}}</u><img src=x onerror=alert(1)><script>window.ran=1</script>"
INJECTED = "u, script, [onerror], img[src=x]"

CONTRAST = """(() => {
  const parts = colour => colour.match(/[\\d.]+/g).map(Number);
  const behind = node => {
    if (!node) return [255, 255, 255];
    const [r, g, b, a = 1] = parts(getComputedStyle(node).backgroundColor);
    return behind(node.parentElement).map((under, i) => [r, g, b][i] * a + under * (1 - a));
  };
  const light = rgb => rgb.slice(0, 3).map(c => (c /= 255) <= .04045 ? c / 12.92 : ((c + .055) / 1.055) ** 2.4)
    .reduce((sum, c, i) => sum + c * [.2126, .7152, .0722][i], .05);
  const ratio = light(parts(getComputedStyle(e).color)) / light(behind(e));
  return [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()) ? Math.max(ratio, 1 / ratio) : 21;
})()"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def reports(demo, swapped, unreferenced, device_run, signer):
    runs = {"allow": demo.run, "hold": unreferenced, "block": swapped}
    return {name: make_report(run, **demo.trust) for name, run in runs.items()} | {
        "jobs": make_report(device_run, **signer)
    }


@pytest.mark.parametrize("name", ["allow", "hold", "block", "jobs"])
@pytest.mark.parametrize(("width", "scheme"), [(1100, "light"), (340, "dark")])
def test_a_page_is_whole_legible_and_offline(browser, reports, name, width, scheme):
    browser.open(reports[name].html, width=width, scheme=scheme)
    assert browser.each("h1", "e.innerText")[0].startswith(reports[name].verdict.decision.upper())
    assert browser.each(".reason", "e.getBoundingClientRect().bottom < innerHeight") == [True]
    assert all(browser.each("img", "e.naturalWidth"))
    assert browser.value("document.styleSheets.length") == 1
    assert browser.value("document.documentElement.scrollWidth") <= width
    assert not any(browser.each("section, header", "e.scrollWidth > e.clientWidth"))
    assert min(browser.each("main *:not(svg *)", CONTRAST)) >= 4.5  # WCAG's level AA
    assert (len(browser.requests), browser.complaints) == (1, [])


def test_confusion_matrices_fit_a_phone(browser, reports):
    browser.open(reports["block"].html, width=340)
    assert set(browser.each("#result .scroll", "e.scrollWidth <= e.clientWidth")) == {True}


def test_decisions_differ_in_shape_as_well_as_colour(browser, reports):
    shapes = {browser.open(reports[name].html).each("h1 svg", "e.innerHTML")[0] for name in ("allow", "hold", "block")}
    assert len(shapes) == 3


def test_print_is_light_and_unfolds_the_checks(browser, reports):
    background, unfolded = "getComputedStyle(document.body).backgroundColor", "e.checkVisibility()"
    browser.open(reports["block"].html, scheme="dark")
    assert browser.value(background) == "rgb(13, 17, 23)"
    assert not any(browser.each("#passed li", unfolded))
    browser.open(reports["block"].html, scheme="dark", media="print")
    assert browser.value(background) == "rgb(255, 255, 255)"
    assert all(browser.each("#passed li", unfolded))
    assert 1 <= len(re.findall(rb"/Type /Page\b", base64.b64decode(browser.call("Page.printToPDF")["data"]))) <= 5


def test_the_policy_stops_what_escaping_might_miss(browser, reports):
    added = '<script>window.ran=1</script><img id="x" src="other.png"><style>main{display:none}</style></main>'
    browser.open(reports["allow"].html.replace("</main>", added))
    assert browser.value("window.ran") is None
    assert browser.each("main", "e.checkVisibility()") == [True]
    assert sum("Content Security Policy" in text for text in browser.complaints) >= 3


def test_hostile_evidence_stays_text(browser, make_run, device_run, forge, signer):
    def work(run):
        run.attest("fit", metrics={HOSTILE: 1.0, "right\u202eleft\n": 2.0})
        record_predictions(run, {"id": [HOSTILE, "b"], "prediction": [HOSTILE, "x" * 5000]})
        record_evaluation(run, {"id": [HOSTILE, "b"], "label": [HOSTILE, "x" * 5000]})

    def rename(forgery):
        forgery["evaluation"].record["view"].update(metric=HOSTILE)

    def disguise(forgery):
        job, claim = forgery["job-000001"], forgery["transpile-000001"]
        job.record["request"]["backend"]["name"] = job.record["id"] = claim.record["backend"] = HOSTILE
        job.record["results"][0]["fields"][0]["name"] = HOSTILE
        job.record["calibration"] = job.share(f'{{"last_update_date": "{HOSTILE[2:]}"}}', "json")
        claim.record["source"] = claim.share(f"{claim.shared[0][1].decode()}// {HOSTILE}\n")
        forgery["fit"].record["inputs"] = {HOSTILE: "0" * 64}

    labelled, misnamed = make_run(work), make_run(work)
    link = next((misnamed / "links").glob("fit.*"))
    link.rename(link.with_name(link.name.replace("fit", "<u>")))
    for run, shown in (
        (forge(labelled, rename), ["#decision", "#result", "#steps"]),
        (forge(device_run, disguise), ["#circuits", "#jobs", "#devices", "#steps"]),
        (misnamed, ["#decision"]),
    ):
        browser.open(report_of(examine(run, **signer), HOSTILE).html, width=340)
        assert (browser.each(INJECTED, "e.outerHTML"), browser.value("window.ran")) == ([], None)
        assert all(
            "<u" in browser.each(part, "e.textContent")[0].replace(HOSTILE, "", part == "#decision") for part in shown
        )
        assert HOSTILE in browser.value("document.title")
        assert "\u202e" not in browser.value("document.body.textContent")
        assert browser.value("document.documentElement.scrollWidth") <= 340
        assert (len(browser.requests), browser.complaints) == (1, [])


def test_a_notebook_shows_a_verdict_and_a_report(browser, reports):
    verdict = decide([Finding("input", "data", "block", HOSTILE), BlindRegion(HOSTILE)])
    framed = dataclasses.replace(reports["allow"], html=reports["allow"].html + '"><u>')
    browser.open(f'<meta charset="utf-8">{verdict._repr_html_()}{framed._repr_html_()}')
    text = browser.value("document.body.textContent")
    assert (text.split()[0], text.count(HOSTILE)) == ("BLOCK", 2)
    assert (browser.each(f"{INJECTED}, style", "e.outerHTML"), browser.value("window.ran")) == ([], None)
    assert browser.each("iframe[sandbox='']", "e.srcdoc") == [framed.html]
