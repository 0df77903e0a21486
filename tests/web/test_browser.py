"""The pages in Chromium, against a real service."""

import re

from playwright.sync_api import expect

from tests.support.agents import point, reviews
from tests.support.browser import browser_page
from tests.support.up import printed_link, service_up

TITLE = "<img src=x> breaks " + "unbroken" * 20


def test_a_person_follows_a_run_to_its_end_without_reloading(service, local, agents):
    service.add(local)
    local.issue(TITLE)
    agents.on("review", reviews(point(), meanwhile=agents.hold), round=1)

    with service_up(service) as up, browser_page(timezone_id="Asia/Tokyo") as page:
        page.goto(up.url)
        expect(page.get_by_role("heading")).to_have_text("Sign in with a link")
        page.goto(printed_link(up.log))
        expect(page.get_by_text("No runs yet")).to_be_visible()

        service.start("run", service.NAME)
        page.get_by_role("link", name="project run 1").click()
        item = page.locator("#issue-1")
        expect(item.get_by_role("heading", level=3)).to_contain_text(TITLE)
        expect(item).to_contain_text("In review")
        expect(page.locator("h1 ~ p time")).not_to_contain_text("UTC")
        item.locator("summary").press("Enter")
        agents.released.set()

        expect(item.locator(".badge").first).to_have_text("approved")
        expect(item.get_by_text("Answer: The caller checks.")).to_be_visible()
        expect(item.locator("summary")).to_be_focused()
        expect(page.locator("main")).to_have_attribute("data-refresh", "")

        page.set_viewport_size({"width": 340, "height": 700})
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 340
        light = page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
        page.emulate_media(color_scheme="dark")
        expect(page.locator("body")).not_to_have_css("background-color", light)

        item.get_by_role("link", name="Prompt").first.click()
        expect(page.locator("body")).to_contain_text("<img src=x> breaks")

        page.goto(up.url)
        page.get_by_role("button", name="Sign out").click()
        expect(page).to_have_url(re.compile("/sign-in$"))

        page.goto(service.cli("link").stdout.strip())
        up.process.terminate()
        expect(page.get_by_text("The service is not answering")).to_be_visible()
