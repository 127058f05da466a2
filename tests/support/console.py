"""One browser tab on a real server's console, used by roles and labels as a person would."""

import re
import secrets

from playwright.sync_api import expect

from tests.support.checkout import ROOT
from tests.support.waiting import eventually

AXE = ROOT / "frontend/node_modules/axe-core/axe.min.js"
PASSWORD = "a long enough password"
WAIT_MS = 60_000

expect.set_options(timeout=WAIT_MS)


def drop_slot(rig):
    """Of a paused stream, which makes a gap in its log."""
    eventually(lambda: not rig.slot("active"))
    rig.slot("pg_drop_replication_slot(slot_name)")


class Console:
    """On leaving, it fails if a script crashed, broke the page's policy, opened a dialog or asked another server."""

    def __init__(self, browser, tailrace, **options):
        self.tailrace, self.complaints = tailrace, []
        usual = {"viewport": {"width": 1360, "height": 860}, "reduced_motion": "reduce", "base_url": tailrace.url}
        self.context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], **usual | options)
        self.context.set_default_timeout(WAIT_MS)
        self.page = page = self.context.new_page()
        page.on("pageerror", lambda error: self.complaints.append(f"crash: {error}"))
        page.on("dialog", lambda dialog: (self.complaints.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on("console", self._heed)
        page.on("request", self._check_address)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # Shown only if the test fails.
        print(self.page.url, self.page.locator("body").inner_text()[:4000], sep="\n")
        self.context.close()
        assert not self.complaints

    def _heed(self, message):
        # Chromium also logs each refusal by the API.
        is_answer = message.text.startswith("Failed to load resource") and "/assets/" not in message.location["url"]
        if message.type == "error" and not is_answer:
            self.complaints.append(f"{message.text} at {message.location['url']}")

    def _check_address(self, request):
        if not request.url.startswith(("http://127.0.0.1:", "data:", "blob:")):
            self.complaints.append(f"request: {request.url}")

    def sign_in(self, role="operator", at="/streams", name=None):
        self.user = name or f"{role}-{secrets.token_hex(3)}"
        self.tailrace.request("POST", "/users", {"name": self.user, "password": PASSWORD, "role": role})
        link = self.tailrace.call("POST", f"/users/{self.user}/sign-in-link")["url"]
        self.context.request.post("/api/v1/session/link", data={"secret": link.partition("#")[2]})
        self.page.goto(at)
        return self

    @property
    def front(self):
        """The dialog, while one is open."""
        return self.page.locator("[role=dialog], body:not(:has([role=dialog]))")

    def button(self, name):
        return self.front.get_by_role("button", name=name, exact=True)

    def click(self, *names):
        for name in names:
            self.button(name).first.click()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=isinstance(name, str)).first.click()

    def field(self, label):
        return self.front.get_by_label(re.compile(rf"^{re.escape(label)}( \*)?$")).and_(
            self.page.locator("input:not([type=radio]), textarea, select")
        )

    def fill(self, values):
        for label, value in values.items():
            self.field(label).fill(str(value))

    def pick(self, name):
        """Sources are listed before the destinations that have their titles."""
        self.front.get_by_role("radio", name=name, exact=True).first.check()

    def upload(self, label, content):
        with self.page.expect_file_chooser() as chooser:
            self.click(f"Upload {label}")
        chooser.value.set_files({"name": "file", "mimeType": "text/plain", "buffer": content})

    def sees(self, *texts):
        for text in texts:
            expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()

    def lacks(self, text):
        expect(self.page.get_by_text(text)).to_have_count(0)

    def row(self, text):
        return self.page.get_by_role("row").filter(has_text=text)

    def node(self, name):
        """A row of the wizard's tree."""
        return self.page.get_by_role("treeitem").filter(has=self.page.get_by_title(name, exact=True))

    def tick(self, name, part="tick"):
        self.node(name).locator(f"[data-part={part}]").click()

    def clipboard(self):
        return self.page.evaluate("navigator.clipboard.readText()")

    def stored_in_browser(self):
        return self.page.evaluate("JSON.stringify([{...sessionStorage}, {...localStorage}, history.state, location])")

    def settle(self):
        expect(self.page.get_by_role("heading", level=1)).to_be_visible()
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)

    def violations(self):
        """What axe finds serious or critical."""
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(f"() => {{ {AXE.read_text()} }}")
        # A colour is not judged halfway through its transition.
        self.page.evaluate("document.getAnimations().forEach((each) => each instanceof CSSTransition && each.finish())")
        options = {"resultTypes": ["violations"], "preload": False}
        found = self.page.evaluate("async (options) => (await axe.run(options)).violations", options)
        return [
            f"{rule['id']}: {node['html'][:200]}: {node['failureSummary']}"
            for rule in found
            for node in rule["nodes"]
            if node["impact"] in ("serious", "critical")
        ]
