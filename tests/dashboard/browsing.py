"""A browser tab that records all that must not happen in it."""

import re

from playwright.sync_api import expect

from tests.servers import require_program

_OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_REFUSAL = re.compile(r"Failed to load resource: the server responded with a status of (\d+)")
_REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) => console.error(event.violatedDirective))
"""

expect.set_options(timeout=30_000)


def launch(playwright):
    """One profile for many tabs, so that they share its cache of the chart library."""
    program = require_program("chromium")
    return playwright.chromium.launch(executable_path=program, args=_OFFLINE_FLAGS).new_context()


class Tab:
    """Chromium logs each 4xx as an error. These go to `refusals`, and all else to `faults`."""

    def __init__(self, browser, url):
        self.url, self.faults, self.refusals, self.addresses = url, [], [], []
        self.page = browser.new_page()
        self.page.add_init_script(_REPORT_VIOLATIONS)
        self.page.on("console", self._logged)
        self.page.on("pageerror", lambda error: self.faults.append(error.stack))
        self.page.on("request", lambda request: self.addresses.append(request.url))

    def _logged(self, message):
        if refusal := _REFUSAL.match(message.text):
            self.refusals.append(int(refusal[1]))
        elif message.type == "error":
            self.faults.append(message.text)

    def foreign_addresses(self):
        own = (f"{self.url}/", f"blob:{self.url}/", "data:")
        return [address for address in self.addresses if not address.startswith(own)]

    def go(self, route):
        self.page.goto(f"{self.url}/#{route}")

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def figure(self, label):
        """A headline number."""
        term = self.page.get_by_text(label, exact=True)
        return self.page.locator(".figures > div", has=term).locator(".value")

    def press(self, name):
        """Click a button, in the dialog where one is open."""
        dialog = self.page.get_by_role("dialog")
        within = dialog if dialog.count() else self.page
        within.get_by_role("button", name=name, exact=True).click()

    def open(self, name):
        self.page.get_by_role("link", name=name, exact=True).click()

    def upload(self, content, name="rows.csv"):
        data = content.encode() if isinstance(content, str) else content
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": data}
        self.page.locator("input[type=file]").set_input_files(file)

    def cells(self, title):
        """The text of a card's table, once it has one."""
        rows = self.card(title).locator("tbody tr")
        rows.first.wait_for()
        return [row.locator("td").all_text_contents() for row in rows.all()]

    def traces(self, title):
        """What a card's chart has drawn, by the name of each trace."""
        plot = self.card(title).locator(".js-plotly-plot")
        return {trace.get("name"): trace for trace in plot.evaluate("plot => plot.data")}
